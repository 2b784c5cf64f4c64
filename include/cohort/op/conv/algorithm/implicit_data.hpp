// Plans and enqueues forward and backward-data.
#pragma once

#include <cmath>
#include <cstddef>

#include "cohort/core/workspace.hpp"
#include "cohort/kernel/conv/data_problem.hpp"
#include "cohort/kernel/conv/pack_filter.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/algorithm/im2col_maps.hpp"
#include "cohort/op/conv/algorithm/implicit_time.hpp"
#include "cohort/op/conv/algorithm/merging.hpp"
#include "cohort/op/conv/configs.hpp"
#include "cohort/runtime/tensor_map.hpp"

namespace cohort::detail {

template <class T, ImageLayout layout>
class ImplicitData {
 public:
  static constexpr const auto& configs = conv_configs;

  explicit ImplicitData(const ConvCall& call)
      : call_(call),
        conv_(call.conv),
        writes_input_(call.direction == ConvDirection::backward_data),
        source_(writes_input_ ? conv_.output : conv_.input),
        result_(writes_input_ ? conv_.input : conv_.output),
        packs_weights_(!call.reuses_packed_weights),
        result_bytes_(call.has_float_result ? 4 : int{sizeof(T)}),
        merges_(conv_, call.pinned_merge) {
    for (int i = 0; i < spatial_axes; ++i) {
      const AxisPhases axis = writes_input_
                                  ? AxisPhases::of_input(conv_.axes[i], result_.sizes[i])
                                  : AxisPhases::of_output(conv_.axes[i], result_.sizes[i]);
      axes_[i] = axis;
      phases_ *= axis.phases.divisor();
      set_matrices_ *= axis.filter_firsts.divisor();
      most_taps_ *= axis.taps[0].divisor();
      most_pixels_ *= axis.counts[0].divisor();
      least_pixels_ *= axis.counts[writes_input_ ? 1 : 0].divisor();
    }
    can_map_ = sizeof(T) == 2 && call_.device.target == Target::sm_90 && phases_ <= most_pixel_maps;
    for (int phase = 0; can_map_ && phase < phases_; ++phase)
      can_map_ = mapping(phase).is_possible();
  }

  [[nodiscard]] const MergeFactors& merges() const { return merges_; }

  [[nodiscard]] MergeChoice choose(const Config& config) const {
    return merges_.fastest([&](int merge) {
      if (broken_rule(config, merge) != nullptr) return unfit;
      const double all_steps =
          static_cast<double>(tap_channels(config, merge)) * conv_.taps() / step_elements<T>;
      const bool is_mapped = uses_tma(config, merge);
      return implicit_clocks(
          call_, config,
          {.items = tiles(config, merge),
           .steps = std::ceil(all_steps / set_matrices_) * set_matrices_ / phases_,
           .product_cost = product_cost<T>(call_),
           .gathered_rows = is_mapped ? 0 : config.tile_m,
           .shared_rows = shared_rows(config, merge),
           .splits_lines = is_mapped && !has_whole_steps(merge),
           .packs_filter = packs_filter(config, merge),
           .stores_elements = !result_.has_chunks(merge, result_bytes_),
           .long_items = tiles(config, merge) / phases_,
           .long_steps = phases_ == 1 ? 0 : all_steps / conv_.taps() * most_taps_});
    });
  }

  [[nodiscard]] bool packs_filter(const Config& config, int merge) const {
    return !reads_filter_in_place(config, merge) && !reads_filter_transposed(config, merge);
  }

  Status plan(const Config& config, int merge, ConvPlan& plan) const {
    COHORT_DETAIL_TRY(check_target(config, call_.device));
    COHORT_DETAIL_TRY(refuse_loader(config, broken_rule(config, merge)));
    const double matrices = static_cast<double>(sets(merge)) * set_matrices_;
    if (tiles(config, merge) > max_extent || matrices > max_extent ||
        matrices * merge * result_.channels * packed_depth(config, merge) > max_span) {
      return invalid("shape.groups = ", conv_.groups, ": with these sizes and strides, one launch ",
                     "would need more than ", max_extent, " tiles or ", max_span,
                     " packed weights");
    }
    plan = {"implicit GEMM", config, merge, 1, workspace_layout(config, merge).bytes()};
    return {};
  }

  template <Config config, class Epilogue>
  Status run(int merge, Workspace workspace, Stream stream, const Epilogue& epilogue) const {
    COHORT_DETAIL_TRY(workspace_layout(config, merge).check(workspace));
    if (conv_.batch == 0) return {};
    DataConvParams<Epilogue> params{describe(config, merge), epilogue};
    if constexpr (has_tma) COHORT_DETAIL_TRY(map_source(config, merge, params.mapped));
    COHORT_DETAIL_TRY(prepare_filter(config, merge, workspace, stream, params.conv.filter));
    using Problem = DataConvProblem<T, Epilogue, assumes_fused<layout>(config),
                                    config.loader == Loader::element ? Major::any : Major::k>;
    const TileGrid grid{static_cast<std::int64_t>(tiles(config, merge)), 1, true,
                        shared_rows(config, merge) != 0};
    return launch_tiles<kernel_config<T>(config), Problem, DataConvParts>(params, grid, nullptr,
                                                                          call_.device, stream);
  }

 private:
  [[nodiscard]] int sets(int merge) const { return conv_.groups / merge; }

  [[nodiscard]] int column_tiles(const Config& config, int merge) const {
    return ceil_div(merge * result_.channels, config.tile_n);
  }

  [[nodiscard]] int row_tiles(const Config& config) const {
    return ceil_div(conv_.batch * most_pixels_, config.tile_m);
  }

  [[nodiscard]] int group_tiles(const Config& config, int merge) const {
    if (phases_ == 1 || conv_.batch == 0) return 1;
    const int blocks = call_.device.compute_units * config.blocks_per_unit;
    const int most = max(blocks / column_tiles(config, merge) / sets(merge), 1);
    return ceil_div(row_tiles(config), ceil_div(row_tiles(config), most));
  }

  /// A double, since the count has not been checked yet and may overflow an integer.
  [[nodiscard]] double tiles(const Config& config, int merge) const {
    const int together = shares_b(config, merge) ? 2 : group_tiles(config, merge);
    return static_cast<double>(round_up(row_tiles(config), together)) * phases_ * sets(merge) *
           column_tiles(config, merge);
  }

  /// The two blocks of a cluster load the larger operand once, by multicast. For a small one that
  /// gains less than the cluster costs.
  [[nodiscard]] bool may_share(const Config& config, int merge, int rows) const {
    return phases_ == 1 && rows >= 128 && uses_tma(config, merge);
  }

  [[nodiscard]] bool shares_a(const Config& config, int merge) const {
    return may_share(config, merge, config.tile_m) && config.tile_m >= config.tile_n &&
           column_tiles(config, merge) % 2 == 0;
  }

  /// An odd count of row tiles is made even by an empty one, if that is one of many.
  [[nodiscard]] bool shares_b(const Config& config, int merge) const {
    constexpr int many = 16;
    return may_share(config, merge, config.tile_n) && !shares_a(config, merge) &&
           (row_tiles(config) % 2 == 0 || row_tiles(config) > many);
  }

  [[nodiscard]] int shared_rows(const Config& config, int merge) const {
    if (shares_a(config, merge)) return config.tile_m;
    return shares_b(config, merge) ? config.tile_n : 0;
  }

  [[nodiscard]] PixelMapping mapping(int phase) const {
    return {source_, conv_.batch, axes_, phase};
  }

  [[nodiscard]] bool has_whole_steps(int merge) const {
    return merge * source_.channels % step_elements<T> == 0;
  }

  /// A step that is not whole reaches into the next set, unless each has maps of its own.
  [[nodiscard]] bool maps_by_sets(int merge) const {
    return !has_whole_steps(merge) && sets(merge) <= most_pixel_maps / phases_;
  }

  [[nodiscard]] bool uses_tma(const Config& config, int merge) const {
    if (!can_map_ || !assumes_fused<layout>(config) || !source_.is_fused(conv_.groups))
      return false;
    return (most_taps_ == 1 && maps_by_sets(merge)) ||
           (fills_steps(merge * source_.channels, 0.9) &&
            1.0 * round_up(merge * source_.channels, step_elements<T>) * most_taps_ <= max_extent);
  }

  /// Along K, from one tap to the next.
  [[nodiscard]] int tap_channels(const Config& config, int merge) const {
    const int channels = merge * source_.channels;
    return most_taps_ > 1 && uses_tma(config, merge) ? round_up(channels, step_elements<T>)
                                                     : channels;
  }

  Status map_source(const Config& config, int merge, SourceMaps& mapped) const {
    for (int i = 0; i < spatial_axes; ++i) {
      const auto taps = [&](int index) {
        const Phase phase = axes_[i].phase(index);
        return phase.has_taps ? phase.taps.divisor() : 0;
      };
      mapped.reverses[i] = taps(axes_[i].phases.divisor() - 1) > taps(0);
      mapped.filter_sizes[i] = conv_.axes[i].filter;
    }
    if (!uses_tma(config, merge)) return {};
    mapped.by_sets = maps_by_sets(merge);
    mapped.set_channels = mapped.by_sets ? 0 : merge * source_.channels;
    mapped.pairs_rows = shares_b(config, merge);
    mapped.count = phases_ * (mapped.by_sets ? sets(merge) : 1);
    mapped.has_transposed_filter = reads_filter_transposed(config, merge);
    const int channels = (mapped.by_sets ? merge : conv_.groups) * source_.channels;
    for (int i = 0; i < mapped.count; ++i) {
      COHORT_DETAIL_TRY(
          mapping(i % phases_)
              .encode(mapped.maps[i], i / phases_ * channels, channels, config.tile_m));
    }
    return {};
  }

  [[nodiscard]] const char* broken_rule(const Config& config, int merge) const {
    if (config.loader == Loader::element) return nullptr;
    if (const char* rule = broken_gather_rule<T, layout>(
            config, source_, merge, conv_.images_under(config.tile_m, least_pixels_))) {
      return rule;
    }
    const std::int64_t row_bytes = packed_depth(config, merge) * std::int64_t{sizeof(T)};
    return row_bytes * config.tile_n <= max_extent ? nullptr : "a tile of weights below 2 GiB";
  }

  [[nodiscard]] int packed_depth(const Config& config, int merge) const {
    return round_up(most_taps_ * tap_channels(config, merge), step_elements<T>);
  }

  /// Whether the caller's filter is packed and aligned, with the channels of `inner` innermost.
  [[nodiscard]] bool is_filter_packed(const ImageGeometry& inner,
                                      const ImageGeometry& outer) const {
    std::int64_t packed = inner.channels;
    bool in_order = packed == 1 || inner.filter_stride == 1;
    for (int i = spatial_axes - 1; i >= 0; --i) {
      in_order &= conv_.axes[i].filter == 1 || conv_.filter_strides[i] == packed;
      packed *= conv_.axes[i].filter;
    }
    return in_order && is_aligned(conv_.filter, chunk_bytes) && packed % chunk_elements<T> == 0 &&
           outer.filter_stride == packed &&
           (conv_.groups == 1 || conv_.filter_group_stride == packed * outer.channels);
  }

  /// Whether the caller's filter already is one K-major matrix for each group.
  [[nodiscard]] bool reads_filter_in_place(const Config& config, int merge) const {
    return merge == 1 && set_matrices_ == 1 && tap_channels(config, merge) == source_.channels &&
           is_filter_packed(source_, result_);
  }

  [[nodiscard]] bool reads_filter_transposed(const Config& config, int merge) const {
    return merge == 1 && uses_tma(config, merge) && (has_whole_steps(merge) || conv_.groups == 1) &&
           config.tile_n % step_elements<T> == 0 && result_.channels % chunk_elements<T> == 0 &&
           is_filter_packed(result_, source_);
  }

  [[nodiscard]] std::int64_t packed_rows(int merge) const {
    return std::int64_t{sets(merge)} * set_matrices_ * merge * result_.channels;
  }

  [[nodiscard]] WorkspaceLayout workspace_layout(const Config& config, int merge) const {
    WorkspaceLayout workspace;
    if (conv_.batch != 0 && packs_filter(config, merge)) {
      workspace.reserve(static_cast<std::size_t>(packed_rows(merge) * packed_depth(config, merge)) *
                        sizeof(T));
    }
    return workspace;
  }

  [[nodiscard]] int result_pitch(int merge) const {
    const std::int64_t stride = result_.pixel_stride(conv_.batch);
    const bool is_matrix = phases_ == 1 && result_.is_fused(merge) && result_.channel_step() == 1;
    return is_matrix && stride <= max_extent ? static_cast<int>(stride) : 0;
  }

  [[nodiscard]] DataConv describe(const Config& config, int merge) const {
    MergedImage source = MergedImage::of(source_, merge);
    source.channels = FastDivisor(tap_channels(config, merge));
    const bool meets_next_set =
        uses_tma(config, merge) && !has_whole_steps(merge) && !maps_by_sets(merge);
    return {.source_data = source_.data,
            .result_data = const_cast<void*>(result_.data),
            .source = source,
            .result = MergedImage::of(result_, merge),
            .axes = {axes_[0], axes_[1], axes_[2]},
            .column_tiles = FastDivisor(column_tiles(config, merge)),
            .sets = FastDivisor(sets(merge)),
            .group_tiles = FastDivisor(group_tiles(config, merge)),
            .batch = conv_.batch,
            .result_pitch = result_pitch(merge),
            .result_vectors = result_.has_chunks(merge, result_bytes_),
            .is_merged = merge > 1 || meets_next_set,
            .allows_tf32 = call_.allows_tf32,
            .direct = DirectSum(conv_, writes_input_)};
  }

  Status prepare_filter(const Config& config, int merge, Workspace workspace, Stream stream,
                        FilterMatrices& filter) const {
    constexpr std::int64_t bytes = sizeof(T);
    if (reads_filter_transposed(config, merge)) {
      return encode_tensor_map(
          filter.map, sizeof(T),
          {conv_.filter, result_.channels, conv_.groups * source_.channels, conv_.taps(),
           source_.filter_stride * bytes, result_.channels * bytes},
          step_elements<T>);
    }
    const bool in_place = reads_filter_in_place(config, merge);
    T* packed = WorkspaceLayout::at<T>(workspace, 0);
    const int rows = merge * result_.channels;
    const int depth = in_place ? conv_.taps() * source_.channels : packed_depth(config, merge);
    filter.data = in_place ? conv_.filter : packed;
    filter.row_stride = depth;
    filter.matrix_stride = std::int64_t{rows} * depth;
    if (uses_maps(config)) {
      COHORT_DETAIL_TRY(encode_tensor_map(filter.map, sizeof(T),
                                          {filter.data, depth, rows, sets(merge) * set_matrices_,
                                           depth * bytes, filter.matrix_stride * bytes},
                                          config.tile_n));
    }
    if (in_place || !packs_weights_) return {};
    using Kernel = PackFilter<T>;
    const std::int64_t chunks = packed_rows(merge) * depth / chunk_elements<T>;
    const auto& taps = conv_.filter_strides;
    return launch<Kernel>({.filter = static_cast<const T*>(conv_.filter),
                           .packed = packed,
                           .axes = {axes_[0], axes_[1], axes_[2]},
                           .tap_strides = {taps[0], taps[1], taps[2]},
                           .group_stride = conv_.filter_group_stride,
                           .row_stride = result_.filter_stride,
                           .channel_stride = source_.filter_stride,
                           .group_rows = FastDivisor(result_.channels),
                           .group_channels = FastDivisor(source_.channels),
                           .set_channels = FastDivisor(tap_channels(config, merge)),
                           .merge = merge,
                           .row_chunks = depth / chunk_elements<T>,
                           .chunks = chunks},
                          blocks_for(chunks, Kernel::threads), stream);
  }

  const ConvCall& call_;
  const ConvGeometry& conv_;
  bool writes_input_;
  const ImageGeometry& source_;
  const ImageGeometry& result_;
  bool packs_weights_;
  int result_bytes_;
  MergeFactors merges_;
  bool can_map_ = false;
  AxisPhases axes_[spatial_axes]{};
  int phases_ = 1;
  int set_matrices_ = 1;
  // Of one phase; pixels are those of one image.
  int most_taps_ = 1;
  int most_pixels_ = 1;
  int least_pixels_ = 1;
};

}  // namespace cohort::detail
