#pragma once

#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/kernel/conv/banded_data.hpp"
#include "cohort/kernel/conv/banded_weight.hpp"
#include "cohort/op/common/with_target.hpp"
#include "cohort/op/conv/algorithm/banded/choose_grid.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"

namespace cohort::detail {

/// For long depthwise filters, on the matrix unit. `Gradient` is the type of dw, or void in the
/// other directions.
template <class T, ImageLayout layout, class Gradient>
class BandedAlgorithm {
 public:
  explicit BandedAlgorithm(const ConvCall& call) : call_(call), banded_(call) {}

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const {
    return has_kernels && call_.pinned_merge == 0 && banded_.is_possible(is_channels_last);
  }

  /// As the other depthwise kernels' are, with which it must compete.
  static constexpr bool has_halved_estimate = true;

  double estimate() {
    grid_ = BandedGridChooser(call_, is_channels_last).best();
    return is_channels_last ? grid_.clocks / 2 : call_.against_restaging(grid_.clocks);
  }

  /// Tuning entries cannot name these kernels.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  [[nodiscard]] BandedGrid choice() const { return grid_; }
  void resume(const BandedGrid& grid) { grid_ = grid; }

  /// The tile's rows are its pixels, and its columns its channels.
  Status plan(ConvPlan& plan) const {
    const BandedExtents& tile = grid_.tile;
    const Target target = call_.device.target;
    const Config config{target,
                        tile.images * tile.rows * tile.columns,
                        tile.channels,
                        1,
                        banded_threads / wave_size(target),
                        1,
                        Loader::vector,
                        grid_.resident};
    plan = {"banded", config, 1, banded_.is_weight() ? grid_.splits : 1,
            workspace_layout().bytes()};
    return {};
  }

  template <class Epilogue>
  Status launch([[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (!has_kernels) {
      return Status(StatusCode::runtime_error, "the banded kernels take only 16-bit types");
    } else {
      return with_target(call_.device.target, [&](auto on) {
        if constexpr (std::is_void_v<Gradient>) {
          return run_data<decltype(on)::value>(stream, epilogue);
        } else {
          return run_weight<decltype(on)::value>(workspace, stream);
        }
      });
    }
  }

 private:
  static constexpr bool has_kernels = sizeof(T) == 2;
  static constexpr bool is_channels_last = layout == ImageLayout::nhwgc;

  [[nodiscard]] WorkspaceLayout workspace_layout() const {
    WorkspaceLayout workspace;
    if (banded_.is_weight())
      workspace.reserve(sizeof(float) * grid_.splits * call_.conv.groups * call_.conv.taps());
    return workspace;
  }

  template <Target target, class Epilogue>
  Status run_data(Stream stream, const Epilogue& epilogue) const {
    return launch_blocks<BandedData<target, T, is_channels_last, Epilogue>>(
        {banded_.describe(grid_.tile, grid_.splits), banded_.filter(),
         FastDivisor(grid_.tile.columns / banded_side), epilogue},
        stream);
  }

  template <Target target>
  Status run_weight(Workspace workspace, Stream stream) const {
    COHORT_DETAIL_TRY(workspace_layout().check(workspace));
    const ConvGeometry& conv = call_.conv;
    const BandedWeightParams params{.conv = banded_.describe(grid_.tile, grid_.splits),
                                    .filter_rows = FastDivisor(conv.axes[1].filter),
                                    .filter_columns = FastDivisor(conv.axes[2].filter),
                                    .taps = FastDivisor(conv.taps()),
                                    .lines = banded_.filter_lines(),
                                    .totals = banded_.totals_offset(grid_.tile),
                                    .partials = WorkspaceLayout::at<float>(workspace, 0)};
    const int atoms = banded_.atoms();
    COHORT_DETAIL_TRY(atoms == 1   ? (run_atoms<target, 1>(params, stream))
                      : atoms == 2 ? (run_atoms<target, 2>(params, stream))
                                   : (run_atoms<target, most_banded_atoms>(params, stream)));
    return reduce_gradient<Gradient>(conv, {{1, conv.taps()}},
                                     {params.partials, FastDivisor(grid_.splits)}, stream);
  }

  template <Target target, int atoms>
  Status run_atoms(const BandedWeightParams& params, Stream stream) const {
    return launch_blocks<BandedWeightGradient<target, T, is_channels_last, atoms>>(params, stream);
  }

  template <class Kernel>
  Status launch_blocks(const typename Kernel::Params& params, Stream stream) const {
    return detail::launch<Kernel>(params, banded_.channel_blocks(grid_.tile) * grid_.splits, stream,
                                  banded_.shared_bytes(grid_.tile));
  }

  const ConvCall& call_;
  BandedGeometry banded_;
  BandedGrid grid_;
};

}  // namespace cohort::detail
