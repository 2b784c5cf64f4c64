#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/kernel/conv/pointwise_problem.hpp"
#include "cohort/kernel/conv/weight_problem.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/conv/algorithm/implicit_time.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"
#include "cohort/op/conv/algorithm/restaged/copies.hpp"
#include "cohort/op/conv/configs.hpp"

namespace cohort::detail {

/// For 1x1 filters on aligned NGCHW planes. `Gradient` is the type of dw, or void in the other
/// directions.
template <class T, ImageLayout layout, class Gradient>
class PointwiseAlgorithm {
 public:
  explicit PointwiseAlgorithm(const ConvCall& call)
      : call_(call),
        conv_(call.conv),
        source_(call.direction == ConvDirection::backward_data ? conv_.output : conv_.input),
        result_(call.result()) {
    while (pointwise_configs[index_].target != call.device.target) ++index_;
    // On sm_90 the next one is for few channels, which would leave much of this one's tile empty.
    if (call.device.target == Target::sm_90 && !is_weight && result_.channels <= 96) ++index_;
  }

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const {
    const auto is_plain = [](const SlidingAxis& axis) { return axis == SlidingAxis{1, 1, 1, 0}; };
    return has_kernels && call_.pinned_merge == 0 && conv_.batch > 0 &&
           std::ranges::all_of(conv_.axes, is_plain) && source_.sizes == result_.sizes &&
           has_vectors(source_) && has_vectors(result_) &&
           std::max({tiles() * splits(), 1.0 * conv_.batch * image_depth(), filter_values()}) <=
               max_extent;
  }

  [[nodiscard]] double estimate() const { return clocks(splits()); }

  /// Tuning entries cannot name these kernels.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  Status plan(ConvPlan& plan) const {
    plan = {"pointwise", config(), 1, splits(), workspace_layout().bytes()};
    return {};
  }

  template <class Epilogue>
  Status launch([[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (has_kernels) {
      COHORT_DETAIL_TRY(workspace_layout().check(workspace));
      return with_index<pointwise_configs>(index_, [&](auto index) {
        return run<pointwise_configs[decltype(index)::value]>(workspace, stream, epilogue);
      });
    } else {
      return Status(StatusCode::runtime_error, "the pointwise kernels take only 16-bit NGCHW");
    }
  }

 private:
  static constexpr bool has_kernels = sizeof(T) == 2 && layout == ImageLayout::ngchw;
  static constexpr bool is_weight = !std::is_void_v<Gradient>;

  [[nodiscard]] Config config() const { return pointwise_configs[index_]; }

  [[nodiscard]] bool has_vectors(const ImageGeometry& image) const {
    const ImageStrides& strides = image.strides;
    const std::int64_t all = image.pixels() | strides.batch | strides.group | strides.channel;
    return has_planes(image) && all % chunk_elements<T> == 0 &&
           is_aligned(image.data, chunk_bytes) &&
           strides.channel * std::int64_t{sizeof(T)} * (config().tile_n + 1) <= max_extent;
  }

  [[nodiscard]] int image_depth() const { return round_up(source_.pixels(), step_elements<T>); }
  [[nodiscard]] int filter_depth() const { return round_up(source_.channels, chunk_elements<T>); }
  [[nodiscard]] int row_tiles() const { return ceil_div(result_.channels, config().tile_m); }

  [[nodiscard]] int column_tiles() const {
    return ceil_div(is_weight ? source_.channels : source_.pixels(), config().tile_n);
  }

  /// These are doubles, as they have not been checked yet and may overflow an integer.
  [[nodiscard]] double tiles() const {
    return 1.0 * row_tiles() * column_tiles() * conv_.groups * (is_weight ? 1 : conv_.batch);
  }
  [[nodiscard]] double filter_values() const {
    return 1.0 * conv_.groups * round_up(result_.channels, 2 * config().tile_m) * filter_depth();
  }
  [[nodiscard]] double steps() const {
    return std::ceil((is_weight ? 1.0 * conv_.batch * image_depth() : source_.channels) /
                     step_elements<T>);
  }

  [[nodiscard]] double clocks(int splits) const {
    return max(implicit_clocks(call_, config(), {tiles() * splits, std::ceil(steps() / splits), 1}),
               call_.memory_clocks());
  }

  /// As many as fill the device once, or half as many where their partials would cost more.
  [[nodiscard]] int splits() const {
    if (!is_weight) return 1;
    const auto limited = [&](double count) {
      return static_cast<int>(std::clamp<double>(count, 1, steps()));
    };
    if (call_.pinned_splits != 0) return limited(call_.pinned_splits);
    const double filling = call_.device.compute_units * config().blocks_per_unit / tiles();
    return limited(clocks(limited(filling / 2)) < clocks(limited(filling)) ? filling / 2 : filling);
  }

  [[nodiscard]] TileGrid grid() const { return {static_cast<std::int64_t>(tiles()), splits()}; }

  [[nodiscard]] bool reads_filter_in_place() const {
    const std::int64_t depth = filter_depth();
    return depth == source_.channels && source_.filter_stride == 1 &&
           result_.filter_stride == depth && is_aligned(conv_.filter, chunk_bytes) &&
           (conv_.groups == 1 || conv_.filter_group_stride == depth * result_.channels);
  }

  [[nodiscard]] WorkspaceLayout workspace_layout() const {
    WorkspaceLayout workspace;
    if (is_weight) {
      workspace.reserve(grid().partial_bytes(config()));
    } else if (!reads_filter_in_place()) {
      workspace.reserve(sizeof(T) * conv_.groups * result_.channels * filter_depth());
    }
    return workspace;
  }

  [[nodiscard]] PointwiseConv describe(const void* filter) const {
    const auto planes = [](const ImageGeometry& image) {
      return Planes{image.data, image.strides.batch, image.strides.group, image.strides.channel,
                    image.channels};
    };
    return {.source = planes(source_),
            .result = planes(result_),
            .filter = filter,
            .filter_depth = filter_depth(),
            .batch = conv_.batch,
            .pixels = source_.pixels(),
            .image_depth = FastDivisor(image_depth()),
            .rows = FastDivisor(source_.sizes[1]),
            .columns = FastDivisor(source_.sizes[2]),
            .row_tiles = FastDivisor(row_tiles()),
            .column_tiles = FastDivisor(column_tiles()),
            .groups = FastDivisor(conv_.groups)};
  }

  /// As the forward filter of a convolution from the source to the result.
  Status pack_filter(const void* packed, Stream stream) const {
    ConvGeometry given = conv_;
    given.input = source_;
    given.output = result_;
    ConvGeometry copy = given;
    copy.input.channels = filter_depth();
    copy.filter = packed;
    return Copies(given, copy, stream).move_filter<T, true>();
  }

  template <Config config, class Epilogue>
  Status run(Workspace workspace, Stream stream, [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (is_weight) {
      auto* partials = WorkspaceLayout::at<float>(workspace, 0);
      COHORT_DETAIL_TRY((launch_tiles<config, PointwiseWeightProblem<T>, WeightConvParts>(
          describe(nullptr), grid(), partials, call_.device, stream)));
      return reduce_gradient<Gradient>(conv_, {{config.tile_m, config.tile_n}},
                                       {partials, FastDivisor(splits())}, stream);
    } else {
      const void* filter = conv_.filter;
      if (!reads_filter_in_place()) {
        filter = WorkspaceLayout::at<void>(workspace, 0);
        if (!call_.reuses_packed_weights) COHORT_DETAIL_TRY(pack_filter(filter, stream));
      }
      return launch_tiles<config, PointwiseDataProblem<T, Epilogue>, DefaultParts>(
          {describe(filter), epilogue}, grid(), nullptr, call_.device, stream);
    }
  }

  const ConvCall& call_;
  const ConvGeometry& conv_;
  const ImageGeometry& source_;
  const ImageGeometry& result_;
  std::size_t index_ = 0;
};

}  // namespace cohort::detail
