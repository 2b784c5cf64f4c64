#pragma once

#include <cstddef>
#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/op/conv/algorithm/planar/choose_grid.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"
#include "cohort/op/conv/arguments.hpp"

namespace cohort::detail {

/// For depthwise layers and narrow groups in NGCHW, on the vector unit. `Gradient` is the type of
/// dw, or void in the other directions.
template <class T, ImageLayout layout, class Gradient>
class PlanarAlgorithm {
 public:
  explicit PlanarAlgorithm(const ConvCall& call) : call_(call), planar_(call, sizeof(T)) {}

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const {
    return has_kernels && call_.pinned_merge == 0 && planar_.is_possible();
  }

  double estimate() {
    grid_ = PlanarGridChooser(planar_, call_).best();
    const bool is_depthwise = min(call_.conv.input.channels, call_.conv.output.channels) == 1;
    return is_depthwise ? call_.against_restaging(grid_.clocks) : grid_.clocks;
  }

  /// Tuning entries cannot name these kernels.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  [[nodiscard]] PlanarGrid choice() const { return grid_; }
  void resume(const PlanarGrid& grid) { grid_ = grid; }

  /// The tile's rows are its pixels, and its columns its channels.
  Status plan(ConvPlan& plan) const {
    const PlanarExtents& tile = grid_.tile;
    const Target target = call_.device.target;
    const Config config{target,
                        tile.depths * tile.rows * planar_.result().sizes[2],
                        tile.groups * planar_.result().channels,
                        planar_threads / wave_size(target),
                        1,
                        1,
                        Loader::vector,
                        grid_.resident};
    plan = {tile.strip == long_strip ? "planar, long strips" : "planar", config, 1,
            planar_.is_weight() ? grid_.splits : 1, workspace_layout().bytes()};
    return {};
  }

  template <class Epilogue>
  Status launch([[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (!has_kernels) {
      return Status(StatusCode::runtime_error, "the planar kernels do not take NHWGC");
    } else if constexpr (std::is_void_v<Gradient>) {
      return grid_.tile.strip == long_strip ? run_data<long_strip>(stream, epilogue)
                                            : run_data<short_strip>(stream, epilogue);
    } else {
      return run_weight(workspace, stream);
    }
  }

 private:
  /// With one channel a group, GNHWC has planes too.
  static constexpr bool has_kernels = layout != ImageLayout::nhwgc;

  [[nodiscard]] WorkspaceLayout workspace_layout() const {
    const ConvGeometry& conv = call_.conv;
    WorkspaceLayout workspace;
    if (planar_.is_weight()) {
      workspace.reserve(sizeof(float) * grid_.splits * conv.groups * conv.output.channels *
                        conv.taps() * conv.input.channels);
    }
    return workspace;
  }

  template <int strip, class Epilogue>
  Status run_data(Stream stream, const Epilogue& epilogue) const {
    return launch_blocks<PlanarData<T, strip, Epilogue>>(
        {planar_.describe(grid_.tile, grid_.splits), planar_.filter(grid_.tile),
         planar_.is_upright(), epilogue},
        stream);
  }

  Status run_weight(Workspace workspace, Stream stream) const {
    COHORT_DETAIL_TRY(workspace_layout().check(workspace));
    auto* partials = WorkspaceLayout::at<float>(workspace, 0);
    COHORT_DETAIL_TRY(launch_blocks<PlanarWeightGradient<T>>(
        {planar_.describe(grid_.tile, grid_.splits), planar_.jobs(grid_.tile), partials}, stream));
    // Each group's gradient is one tile.
    const ConvGeometry& conv = call_.conv;
    return reduce_gradient<Gradient>(conv,
                                     {{conv.output.channels, conv.taps() * conv.input.channels}},
                                     {partials, FastDivisor(grid_.splits)}, stream);
  }

  template <class Kernel>
  Status launch_blocks(const typename Kernel::Params& params, Stream stream) const {
    return detail::launch<Kernel>(params, params.conv.group_blocks.divisor() * grid_.splits, stream,
                                  static_cast<int>(planar_.shared_bytes(grid_.tile)));
  }

  const ConvCall& call_;
  PlanarGeometry planar_;
  PlanarGrid grid_;
};

}  // namespace cohort::detail
