// Plans and enqueues backward-weight.
#pragma once

#include <algorithm>
#include <cmath>

#include "cohort/core/workspace.hpp"
#include "cohort/kernel/conv/weight_problem.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/algorithm/im2col_maps.hpp"
#include "cohort/op/conv/algorithm/implicit_time.hpp"
#include "cohort/op/conv/algorithm/merging.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"
#include "cohort/op/conv/algorithm/tap_reuse.hpp"
#include "cohort/op/conv/configs.hpp"
#include "cohort/runtime/tensor_map.hpp"

namespace cohort::detail {

template <class T, ImageLayout layout, class Gradient>
class ImplicitWeight {
  static_assert(std::is_same_v<Gradient, T> || std::is_same_v<Gradient, float>,
                "a weight gradient has the type of the images, or is float");

 public:
  static constexpr const auto& configs = conv_weight_configs;

  explicit ImplicitWeight(const ConvCall& call)
      : call_(call),
        conv_(call.conv),
        merges_(conv_, call.pinned_merge),
        pinned_splits_(call.pinned_splits),
        pixels_(conv_.batch * conv_.output.pixels()),
        steps_(ceil_div(pixels_, step_elements<T>)) {
    for (int i = 0; i < spatial_axes; ++i) {
      axes_[i] = AxisPhases::of_output(conv_.axes[i], conv_.output.sizes[i]);
    }
    can_map_ = sizeof(T) == 2 && call_.device.target == Target::sm_90 && pixels_ != 0 &&
               conv_.input.is_fused(conv_.groups) && mapping({}).is_possible();
    if (!can_map_) return;
    const TapReuse reuse = TapReuse::along(axes_[2], conv_.input.sizes[2]);
    const PanelOverlap overlap = reuse.overlap(conv_.output.sizes[2]);
    if (overlap.is_used() && mapping(reuse).is_possible()) {
      reuse_ = reuse;
      overlap_ = overlap;
    }
  }

  [[nodiscard]] const MergeFactors& merges() const { return merges_; }

  [[nodiscard]] MergeChoice choose(const Config& config) const {
    return merges_.fastest([&](int merge) {
      if (broken_rule(config, merge) != nullptr) return unfit;
      return split(config, merge).clocks;
    });
  }

  [[nodiscard]] static bool packs_filter(const Config& /*config*/, int /*merge*/) { return false; }

  Status plan(const Config& config, int merge, ConvPlan& plan) const {
    COHORT_DETAIL_TRY(check_target(config, call_.device));
    COHORT_DETAIL_TRY(refuse_loader(config, broken_rule(config, merge)));
    const TileGrid grid{tiles(config, merge), split(config, merge).count};
    COHORT_DETAIL_TRY(grid.check());
    plan = {"implicit GEMM", config, merge, grid.split_k, workspace_layout(config, grid).bytes()};
    return {};
  }

  template <Config config>
  Status run(int merge, Workspace workspace, Stream stream, PassThrough /*epilogue*/) const {
    const TileGrid grid{tiles(config, merge), split(config, merge).count, true,
                        shared_rows(config, merge) != 0};
    COHORT_DETAIL_TRY(workspace_layout(config, grid).check(workspace));
    constexpr bool is_fused = assumes_fused<layout>(config);
    WeightConv params = describe(config, merge);
    if (is_fused && uses_maps(config) && pixels_ != 0) {
      const std::int64_t stride = params.pixel_stride * std::int64_t{sizeof(T)};
      COHORT_DETAIL_TRY(encode_tensor_map(
          params.output_map, sizeof(T),
          {conv_.output.data, conv_.groups * conv_.output.channels, pixels_, 1, stride, stride},
          step_elements<T>));
    }
    params.uses_tma = uses_tma(config, merge);
    if (params.uses_tma) {
      const bool is_long = params.overlap.is_used();
      COHORT_DETAIL_TRY(mapping(is_long ? reuse_ : TapReuse{})
                            .encode(params.input_map, 0, conv_.groups * conv_.input.channels,
                                    is_long ? overlap_.lines : step_elements<T>));
    }
    using Problem =
        WeightConvProblem<T, is_fused, config.loader == Loader::element ? Major::any : Major::mn>;
    auto* partials = WorkspaceLayout::at<float>(workspace, 0);
    COHORT_DETAIL_TRY(launch_tiles<kernel_config<T>(config), Problem, WeightConvParts>(
        params, grid, partials, call_.device, stream));
    return reduce_gradient<Gradient>(conv_,
                                     {{config.tile_m, config.tile_n},
                                      merge,
                                      tap_columns(config, merge),
                                      params.counts_columns_first,
                                      params.overlap.is_used()},
                                     {partials, FastDivisor(grid.split_k)}, stream);
  }

 private:
  /// What TMA loads beyond a set's channels goes to columns that are dropped.
  [[nodiscard]] int tap_columns(const Config& config, int merge) const {
    const int channels = merge * conv_.input.channels;
    return conv_.taps() > 1 && uses_tma(config, merge) ? round_up(channels, step_elements<T>)
                                                       : channels;
  }

  [[nodiscard]] int column_tiles(const Config& config, int merge) const {
    return ceil_div(conv_.taps() * tap_columns(config, merge), config.tile_n);
  }

  [[nodiscard]] int row_tiles(const Config& config, int merge) const {
    return ceil_div(merge * conv_.output.channels, config.tile_m);
  }

  [[nodiscard]] std::int64_t tiles(const Config& config, int merge) const {
    return std::int64_t{conv_.groups / merge} * row_tiles(config, merge) *
           column_tiles(config, merge);
  }

  [[nodiscard]] PixelMapping mapping(const TapReuse& reuse) const {
    return {conv_.input, conv_.batch, {axes_[0], axes_[1], reuse.widened(axes_[2])}, 0};
  }

  [[nodiscard]] bool uses_tma(const Config& config, int merge) const {
    const int channels = merge * conv_.input.channels;
    return can_map_ && assumes_fused<layout>(config) &&
           (conv_.taps() == 1 ||
            (fills_steps(channels, 0.75) &&
             1.0 * round_up(channels, step_elements<T>) * conv_.taps() <= max_extent));
  }

  [[nodiscard]] PanelOverlap overlap(const Config& config, int merge) const {
    return PanelOverlap::suits(config) && uses_tma(config, merge) ? overlap_ : PanelOverlap{};
  }

  /// With overlapping panels a tile is not bound by its loads, and needs no cluster.
  [[nodiscard]] bool may_share(const Config& config, int merge) const {
    return uses_tma(config, merge) && !overlap(config, merge).is_used();
  }

  [[nodiscard]] bool shares_a(const Config& config, int merge) const {
    return may_share(config, merge) && row_tiles(config, merge) % 2 != 0 &&
           column_tiles(config, merge) % 2 == 0;
  }

  /// Of the operand that the two blocks of a cluster load once, by multicast, or 0.
  [[nodiscard]] int shared_rows(const Config& config, int merge) const {
    if (shares_a(config, merge)) return config.tile_m;
    return may_share(config, merge) && row_tiles(config, merge) % 2 == 0 ? config.tile_n : 0;
  }

  [[nodiscard]] double clocks(const Config& config, int merge, int splits) const {
    const bool is_mapped = uses_tma(config, merge);
    // The rows of dy have no taps, and cost half as much.
    const bool gathers_both = config.target == Target::sm_90 && config.loader == Loader::vector;
    return implicit_clocks(
        call_, config,
        {.items = static_cast<double>(tiles(config, merge)) * splits,
         .steps = std::ceil(static_cast<double>(steps_) / splits),
         .product_cost = product_cost<T>(call_),
         .gathered_rows = is_mapped ? 0 : config.tile_n + (gathers_both ? config.tile_m / 2 : 0),
         .shared_rows = shared_rows(config, merge),
         .splits_lines = is_mapped && merge * conv_.input.channels % step_elements<T> != 0,
         .b_lines = overlap(config, merge).lines});
  }

  struct Split {
    int count;
    double clocks;
  };

  /// The fastest of the split-K counts that fill the device from a quarter to four times over.
  [[nodiscard]] Split split(const Config& config, int merge) const {
    const int first = pinned_splits_ == 0 ? 1 : std::clamp(steps_, 1, pinned_splits_);
    Split best{first, clocks(config, merge, first)};
    if (pinned_splits_ != 0) return best;
    const int blocks = call_.device.compute_units * config.blocks_per_unit;
    int tried = first;
    for (int quarters : {1, 2, 4, 8, 12, 16}) {
      const int count = min(static_cast<int>(blocks * quarters / 4 / tiles(config, merge)), steps_);
      if (count <= tried) continue;
      tried = count;
      if (const double time = clocks(config, merge, count); time < best.clocks)
        best = {count, time};
    }
    return best;
  }

  /// Of the forward output. A lone pixel gets one that a tensor map accepts.
  [[nodiscard]] std::int64_t pixel_stride() const {
    return pixels_ <= 1 && conv_.output.pixels() == 1 ? chunk_elements<T>
                                                      : conv_.output.pixel_stride(conv_.batch);
  }

  [[nodiscard]] const char* broken_rule(const Config& config, int merge) const {
    if (config.loader == Loader::element) return nullptr;
    const int images = conv_.images_under(step_elements<T>, conv_.output.pixels());
    for (const ImageGeometry* image : {&conv_.output, &conv_.input}) {
      if (const char* rule = broken_gather_rule<T, layout>(config, *image, merge, images))
        return rule;
    }
    const bool is_matrix = pixel_stride() != 0 && conv_.output.is_fused(conv_.groups);
    return is_matrix || !assumes_fused<layout>(config)
               ? nullptr
               : "the forward output's pixels and channels evenly spaced";
  }

  static WorkspaceLayout workspace_layout(const Config& config, TileGrid grid) {
    WorkspaceLayout workspace;
    workspace.reserve(grid.partial_bytes(config));
    return workspace;
  }

  [[nodiscard]] WeightConv describe(const Config& config, int merge) const {
    const bool swaps = shares_a(config, merge);
    const int rows = row_tiles(config, merge);
    const int columns = column_tiles(config, merge);
    WeightConv params{.pixel_stride = pixel_stride(),
                      .output_data = conv_.output.data,
                      .input_data = conv_.input.data,
                      .output = MergedImage::of(conv_.output, merge),
                      .input = MergedImage::of(conv_.input, merge),
                      .inner_tiles = FastDivisor(swaps ? columns : rows),
                      .outer_tiles = FastDivisor(swaps ? rows : columns),
                      .counts_columns_first = swaps,
                      .set_channels = merge * conv_.input.channels,
                      .columns = conv_.taps() * tap_columns(config, merge),
                      .pixels = pixels_,
                      .allows_tf32 = call_.allows_tf32,
                      .overlap = overlap(config, merge)};
    params.input.channels = FastDivisor(tap_columns(config, merge));
    for (int i = 0; i < spatial_axes; ++i) {
      params.output_axes[i] = AxisPhases::of_output({1, 1, 1, 0}, conv_.output.sizes[i]);
      params.input_axes[i] = axes_[i];
    }
    return params;
  }

  const ConvCall& call_;
  const ConvGeometry& conv_;
  MergeFactors merges_;
  int pinned_splits_;
  int pixels_;
  int steps_;
  AxisPhases axes_[spatial_axes]{};
  bool can_map_ = false;
  TapReuse reuse_;
  PanelOverlap overlap_;
};

}  // namespace cohort::detail
