#pragma once

#include "cohort/epilogue/patch_store.hpp"
#include "cohort/pipeline/scheduler/persistent.hpp"
#include "cohort/pipeline/vendor.hpp"
#include "cohort/tile/mma/halo_data.hpp"

namespace cohort::detail {

template <class Epilogue>
struct HaloDataParams {
  HaloConv conv;
  PackedWeights weights;
  bool swaps_batch;  ///< The batch axis stands in for a height of 1.
  bool follows_packing;
  Epilogue epilogue;
  DirectSum direct;
  int likely_terms[most_halo_phases];  ///< Of `direct`, for each phase.
  HaloMaps maps;
  FastDivisor xcds;
};

/// Forward and backward-data. A block stays on its channels, and loops over tiles of pixels.
template <Target on, class T, HaloSlots slots, class Epilogue>
struct HaloData {
  using Params = HaloDataParams<Epilogue>;

  static constexpr Target target = on;
  static constexpr int threads = halo_threads(on, slots, false);
  static constexpr int shared_bytes = 0;
  static constexpr bool has_own_dependency_wait = true;

  COHORT_DEVICE static void run(const Params& params) {
    const HaloConv& conv = params.conv;
    const auto [first_tile, index] = conv.channel_blocks.split(block_by_xcd<on>(params.xcds));
    const ChannelBlock<on> block(conv, index);
    const PatchPipeline<on, slots, false> pipeline(conv, params.maps, block, first_tile,
                                                   conv.channel_blocks.divide(block_count()));
    // The kernel that packs weights has itself waited for all others, and leaves the source alone.
    if (!params.follows_packing) grid_dependency_wait();
    pipeline.start();
    grid_dependency_wait();

    HaloDataMma<on, T, slots> mma;
    if (block.has_work(conv)) mma.load_weights(conv, params.weights, block, 0);
    pipeline.for_each_tile(
        has_tma ? params.maps.tickets + index : nullptr, [&](int source, int result, int tile) {
          if (!block.has_work(conv)) return;
          const Params& again = reread(params);
          const PatchStore<on, T, Params> store(again, block, result, tile);
          const auto stage = [&](const HaloPhase& phase, int pixel_group, auto& acc) {
            store.stage(phase, pixel_group, acc);
          };
          if (mma.multiply(again.conv, again.weights, block, source, stage)) store.redo_nans();
        });
  }
};

}  // namespace cohort::detail
