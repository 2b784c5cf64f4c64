#pragma once

#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/epilogue/conv_placed.hpp"
#include "cohort/op/conv/algorithm/halo/launch.hpp"

namespace cohort::detail {

/// For narrow groups. `Gradient` is the type of dw, or void in the other directions.
template <class T, ImageLayout layout, class Gradient>
class HaloAlgorithm {
 public:
  explicit HaloAlgorithm(const ConvCall& call) : call_(call) {}

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const { return has_kernels && call_.pinned_merge == 0; }

  double estimate() {
    const HaloLaunch& chosen = choose(nullptr);
    // The other depthwise kernels count memory, and need no launch that packs weights.
    if (chosen.group_width() == 1) {
      constexpr double launch_clocks = 7500;
      return (max(chosen.clocks(), 1.15 * call_.memory_clocks()) + launch_clocks) / 2;
    }
    // Implicit GEMM's estimate is too low for narrow groups, and on AMD a little for all, so this
    // one is lowered too.
    if (call_.device.target == Target::sm_90 && chosen.group_width() >= 16) return chosen.clocks();
    return chosen.clocks() / (chosen.group_width() < 32 ? 2 : 1.2);
  }

  bool adopt(const TunedChoice& tuned) {
    const HaloTile tile{tuned.halo_waves, tuned.halo_extents, tuned.halo_stages, tuned.halo_loader};
    return tuned.is_halo && choose(&tile).clocks() != unfit;
  }

  [[nodiscard]] HaloGrid choice() const { return launch_.grid(); }

  void resume(const HaloGrid& grid) {
    launch_ = HaloLaunch(call_);
    launch_.take(grid);
  }

  Status plan(ConvPlan& plan) const {
    plan = launch_.plan();
    return {};
  }

  /// Every functor is wrapped, so that restaged calls share these kernels.
  template <class Epilogue>
  Status launch(Workspace workspace, Stream stream, const Epilogue& epilogue) const {
    const ResultPlaces own = ResultPlaces::of(call_.conv.groups, call_.result(), call_.result());
    return launch_placed(workspace, stream, placed(epilogue, own));
  }

  template <class Epilogue>
  Status launch_placed([[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                       [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (!has_kernels) {
      return Status(StatusCode::runtime_error, "the halo kernels take only 16-bit NHWGC");
    } else if constexpr (std::is_void_v<Gradient>) {
      return launch_.run_data<T>(workspace, stream, epilogue);
    } else {
      return launch_.run_weight<T, Gradient>(workspace, stream);
    }
  }

 private:
  static constexpr bool has_kernels = sizeof(T) == 2 && layout == ImageLayout::nhwgc;

  const HaloLaunch& choose(const HaloTile* tile) {
    launch_ = HaloLaunch(call_);
    launch_.choose(tile);
    return launch_;
  }

  const ConvCall& call_;
  HaloLaunch launch_;
};

}  // namespace cohort::detail
