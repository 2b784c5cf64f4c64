// Plans and enqueues the halo kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

#include "cohort/core/workspace.hpp"
#include "cohort/kernel/conv/halo_data.hpp"
#include "cohort/kernel/conv/halo_weight.hpp"
#include "cohort/kernel/conv/pack_halo_weights.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/common/with_target.hpp"
#include "cohort/op/conv/algorithm/halo/choose_tile.hpp"
#include "cohort/op/conv/algorithm/halo/maps.hpp"
#include "cohort/op/conv/algorithm/halo/recent_tiles.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"
#include "cohort/op/conv/arguments.hpp"

namespace cohort::detail {

/// The classes of HaloSlots, by their need for registers.
inline constexpr HaloSlots halo_slots[] = {{3, 3}, {3, 5}, {6, 3}, {4, 7}};
inline constexpr std::size_t slot_classes = std::size(halo_slots);

/// A problem takes the first class that holds it, or else the one with the most steps among those
/// with enough taps, which it then fills several times.
inline std::size_t choose_slots(int steps, int taps) {
  std::size_t best = slot_classes - 1;
  for (std::size_t i = 0; i < slot_classes; ++i) {
    if (halo_slots[i].taps < taps) continue;
    if (halo_slots[i].steps >= steps) return i;
    if (halo_slots[i].steps > halo_slots[best].steps) best = i;
  }
  return best;
}

class HaloLaunch {
 public:
  HaloLaunch() = default;

  /// It needs `choose` or `take`.
  explicit HaloLaunch(const ConvCall& call)
      : halo_(call.conv, call.direction, call.device.target),
        is_weight_(call.direction == ConvDirection::backward_weight),
        packs_weights_(!call.reuses_packed_weights) {
    if (!halo_.is_possible()) return;
    const Device& device = call.device;
    const int shares = least_shares(device.target, is_weight_);
    slot_class_ = choose_slots(ceil_div(halo_.step_count(), shares), halo_.step_taps());
    slots_ = halo_slots[slot_class_];
    limits_ = {device, halo_threads(device.target, slots_, is_weight_),
               is_weight_ ? ceil_div(halo_.step_count(), shares * slots_.steps) : 1,
               call.pinned_splits == 0 ? most_blocks : call.pinned_splits, is_weight_};
  }

  /// The best grid of `tile`, or of all tiles if that is null.
  void choose(const HaloTile* tile) {
    if (!halo_.is_possible()) return;
    grid_ = tile == nullptr ? RecentTiles::best(halo_, limits_)
                            : HaloTileChooser(halo_, limits_).best(tile);
  }

  [[nodiscard]] const HaloGrid& grid() const { return grid_; }
  void take(const HaloGrid& grid) { grid_ = grid; }

  /// `unfit` if the kernels do not take the problem.
  [[nodiscard]] double clocks() const { return grid_.clocks; }

  [[nodiscard]] int group_width() const {
    return max(halo_.source().channels, halo_.result().channels);
  }

  [[nodiscard]] ConvPlan plan() const {
    const Target target = limits_.device.target;
    const int channels = grid_.tile.waves * atom_columns(target);
    int merged = max(channels / halo_.result().channels, 1);
    while (halo_.conv().groups % merged != 0) --merged;
    const auto& extents = grid_.tile.extents;
    const Config config{target,
                        extents[0] * extents[1] * extents[2] * extents[3],
                        channels,
                        grid_.tile.shares,
                        grid_.tile.waves,
                        grid_.tile.stages,
                        grid_.tile.loader,
                        grid_.blocks_per_unit};
    return {"halo", config, merged, is_weight_ ? grid_.splits : 1, workspace_layout().bytes()};
  }

  template <class T, class Epilogue>
  Status run_data(Workspace workspace, Stream stream, const Epilogue& epilogue) const {
    COHORT_DETAIL_TRY(workspace_layout().check(workspace));
    return with_target(limits_.device.target, [&](auto on) {
      constexpr Target target = decltype(on)::value;
      using Pack = PackHaloWeights<target>;
      auto* weights = WorkspaceLayout::at<typename Pack::Weights>(workspace, 0);
      HaloDataParams<Epilogue> params{.conv = describe(),
                                      .weights = {weights, halo_.step_taps()},
                                      .swaps_batch = halo_.swaps_batch(),
                                      .follows_packing = packs_weights_,
                                      .epilogue = epilogue,
                                      .direct = DirectSum(halo_.conv(), halo_.is_backward_data()),
                                      .xcds = FastDivisor(limits_.device.xcds)};
      for (int i = 0; i < params.conv.phase_count(); ++i) {
        const auto& [image, depth, height, width] = params.conv.phases[i].first;
        params.likely_terms[i] = params.direct.likely_term({depth, height, width});
      }
      COHORT_DETAIL_TRY(encode_halo_maps(halo_, params.conv, params.maps));
      params.maps.tickets = WorkspaceLayout::at<int>(workspace, packed_bytes());
      if (packs_weights_) {
        COHORT_DETAIL_TRY(launch<Pack>(
            {params.conv, filter_index(), static_cast<const std::uint16_t*>(halo_.conv().filter),
             weights, halo_.step_taps(), weight_atoms(), params.maps.tickets},
            blocks_for(std::int64_t{weight_atoms()} * wave_size(target), Pack::threads), stream));
      }
      return with_index<halo_slots>(slot_class_, [&](auto index) {
        return launch_blocks<HaloData<target, T, halo_slots[decltype(index)::value], Epilogue>>(
            params, stream);
      });
    });
  }

  template <class T, class Gradient>
  Status run_weight(Workspace workspace, Stream stream) const {
    COHORT_DETAIL_TRY(workspace_layout().check(workspace));
    auto* partials = WorkspaceLayout::at<float>(workspace, 0);
    const ConvGeometry& conv = halo_.conv();
    HaloWeightParams params{
        .conv = describe(),
        .partials = {partials, grid_.splits, conv.taps()},
        .rounds = FastDivisor(limits_.rounds),
        .xcds = FastDivisor(limits_.device.xcds),
        .shares = FastDivisor(grid_.tile.shares),
        .share_steps = ceil_div(halo_.step_count(), limits_.rounds * grid_.tile.shares)};
    COHORT_DETAIL_TRY(encode_halo_maps(halo_, params.conv, params.maps));
    COHORT_DETAIL_TRY(with_target(limits_.device.target, [&](auto on) {
      constexpr Target target = decltype(on)::value;
      return with_index<halo_slots>(slot_class_, [&](auto index) {
        return launch_blocks<HaloWeightGradient<target, T, halo_slots[decltype(index)::value]>>(
            params, stream);
      });
    }));
    // Each group's gradient is one tile.
    return reduce_gradient<Gradient>(conv,
                                     {{conv.output.channels, conv.taps() * conv.input.channels}},
                                     {partials, FastDivisor(grid_.splits)}, stream);
  }

 private:
  [[nodiscard]] HaloConv describe() const {
    return halo_.describe(grid_.tile, grid_.result_patches, slots_.steps);
  }

  [[nodiscard]] int weight_atoms() const {
    return halo_.atoms() * halo_.step_count() * halo_.step_taps();
  }

  [[nodiscard]] std::size_t packed_bytes() const {
    const Target target = limits_.device.target;
    const std::size_t atom_bytes = atom_columns(target) * atom_chunks(target) * chunk_bytes;
    return atom_bytes * weight_atoms();
  }

  [[nodiscard]] WorkspaceLayout workspace_layout() const {
    const ConvGeometry& conv = halo_.conv();
    const Target target = limits_.device.target;
    const std::size_t gradient =
        sizeof(float) * conv.groups * conv.output.channels * conv.taps() * conv.input.channels;
    const std::size_t tickets =
        target == Target::sm_90 ? sizeof(int) * halo_.channel_blocks(grid_.tile) : 0;
    WorkspaceLayout workspace;
    workspace.reserve(is_weight_ ? gradient * grid_.splits : packed_bytes() + tickets);
    return workspace;
  }

  [[nodiscard]] FilterIndex filter_index() const {
    const ConvGeometry& conv = halo_.conv();
    const auto taps = [&](int axis) { return FastDivisor(conv.axes[axis].filter); };
    return {conv.filter_group_stride,
            halo_.result().filter_stride,
            halo_.source().filter_stride,
            {conv.filter_strides[0], conv.filter_strides[1], conv.filter_strides[2]},
            {taps(0), taps(1), taps(2)}};
  }

  template <class Kernel>
  Status launch_blocks(const typename Kernel::Params& params, Stream stream) const {
    return launch<Kernel>(params, halo_.channel_blocks(grid_.tile) * limits_.rounds * grid_.splits,
                          stream, grid_.shared_bytes, grid_.tile.threads(Kernel::target));
  }

  HaloGeometry halo_;
  bool is_weight_ = false;
  bool packs_weights_ = true;
  std::size_t slot_class_ = 0;
  HaloSlots slots_{};
  HaloLimits limits_{};
  HaloGrid grid_;
};

}  // namespace cohort::detail
