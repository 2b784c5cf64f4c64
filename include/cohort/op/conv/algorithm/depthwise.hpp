#pragma once

#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/op/conv/algorithm/depthwise/geometry.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"

namespace cohort::detail {

/// For depthwise layers in NHWGC, on the vector unit. `Gradient` is the type of dw, or void in the
/// other directions.
template <class T, ImageLayout layout, class Gradient>
class DepthwiseAlgorithm {
 public:
  explicit DepthwiseAlgorithm(const ConvCall& call) : call_(call) {}

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const {
    return has_kernels && call_.pinned_merge == 0 &&
           DepthwiseGeometry::is_possible(call_, sizeof(T));
  }

  /// As the halo kernel's is, with which it must compete.
  static constexpr bool has_halved_estimate = true;

  [[nodiscard]] double estimate() const { return geometry().clocks() / 2; }

  /// The later algorithms would have to copy such pixels first, or load them by elements.
  [[nodiscard]] bool ends_search() const {
    return call_.conv.groups * sizeof(T) % chunk_bytes != 0;
  }

  /// Tuning entries cannot name these kernels.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  /// The tile's rows are the pixels that a block has at once, and its columns the channels.
  Status plan(ConvPlan& plan) const {
    const DepthwiseGeometry grid = geometry();
    const Target target = call_.device.target;
    const Config config{
        target, grid.pixels(), grid.channels(), grid.threads() / wave_size(target), 1,
        1,      Loader::vector};
    plan = {"depthwise", config, 1, grid.is_weight() ? grid.splits() : 1,
            workspace_layout(grid).bytes()};
    return {};
  }

  template <class Epilogue>
  Status launch([[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (!has_kernels) {
      return Status(StatusCode::runtime_error, "the depthwise kernels take only NHWGC");
    } else if constexpr (const DepthwiseGeometry grid = geometry(); std::is_void_v<Gradient>) {
      return detail::launch<DepthwiseData<T, Epilogue>>({grid.describe(), grid.filter(), epilogue},
                                                        grid.blocks(), stream,
                                                        grid.data_shared_bytes());
    } else {
      using Kernel = DepthwiseWeightGradient<T>;
      COHORT_DETAIL_TRY(workspace_layout(grid).check(workspace));
      auto* partials = WorkspaceLayout::at<float>(workspace, 0);
      COHORT_DETAIL_TRY(detail::launch<Kernel>({grid.describe(), grid.jobs(), partials},
                                               grid.blocks(), stream, Kernel::shared_bytes,
                                               grid.threads()));
      return reduce_gradient<Gradient>(call_.conv, {{1, call_.conv.taps()}},
                                       {partials, FastDivisor(grid.splits())}, stream);
    }
  }

 private:
  static constexpr bool has_kernels = layout == ImageLayout::nhwgc;

  [[nodiscard]] DepthwiseGeometry geometry() const { return {call_, sizeof(T)}; }

  [[nodiscard]] WorkspaceLayout workspace_layout(const DepthwiseGeometry& grid) const {
    WorkspaceLayout workspace;
    if (grid.is_weight())
      workspace.reserve(sizeof(float) * grid.splits() * call_.conv.groups * call_.conv.taps());
    return workspace;
  }

  const ConvCall& call_;
};

}  // namespace cohort::detail
