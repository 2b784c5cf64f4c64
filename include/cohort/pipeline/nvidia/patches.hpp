// How sm_90's halo kernels go through their tiles: the patches of the next ones load into a ring of
// stages while the block multiplies.
#pragma once

#include "cohort/core/halo_limits.hpp"
#include "cohort/tile/load/nvidia/tma_patch.hpp"
#include "cohort/tile/view/halo.hpp"

namespace cohort::detail {

/// With `loads_result`, a stage holds both patches. Otherwise the result's patches lie after the
/// last stage.
template <Target target, HaloSlots slots, bool loads_result>
class PatchPipeline {
 public:
  /// The block starts at `first_tile`, and is one of `stride` that share the channel block.
  COHORT_DEVICE PatchPipeline(const HaloConv& conv, const HaloMaps& maps,
                              const ChannelBlock<target>& channel_block, int first_tile, int stride)
      : conv_(conv),
        source_(conv.source, maps.source, channel_block.source_byte, channel_block.threads),
        result_(conv.result, maps.result, channel_block.result_byte, channel_block.threads),
        first_tile_(first_tile),
        stride_(stride) {
    if (thread_index() < conv.stages) {
      shared_store(queue(thread_index()), first_tile + (thread_index() * stride));
      full(thread_index())
          .initialize(source_.arrivals(channel_block.threads) +
                      (loads_result ? result_.arrivals(channel_block.threads) : 0));
      fence_async_proxy();
    }
    block_barrier();
  }

  /// Loads only the first stage: loading the others now would delay it in all blocks.
  COHORT_DEVICE void start() const { load(first_tile_, 0); }

  /// Calls compute(source's offset, result's offset, tile) for each tile. SMs differ in speed, so
  /// blocks claim tiles from the atomic counter `tickets`. With `loads_result` they do not, since a
  /// sum over tiles needs a fixed order.
  template <class Compute>
  COHORT_DEVICE void for_each_tile(int* tickets, const Compute& compute) const {
    full(0).wait(0);
    COHORT_NO_UNROLL
    for (int i = 1; i < conv_.stages; ++i) load(first_tile_ + (i * stride_), i);

    const int results = conv_.stages * conv_.source.bytes;
    int result = results;
    int stage = 0;
    int parity = 0;
    COHORT_NO_UNROLL
    for (int turn = 0, tile = first_tile_; tile < conv_.tile_count;
         tile = shared_load<int>(queue(++turn))) {
      int claimed = tile;
      // Each tile draws one ticket, so the counter ends at 0, ready for another launch.
      if (!loads_result && thread_index() == 0) {
        claimed =
            static_cast<int>(atomicInc(reinterpret_cast<unsigned*>(tickets), conv_.tile_count - 1));
      }
      if (!loads_result && conv_.result_patches == 1) {
        result_.await_stores();
        block_barrier();
      }
      full(stage).wait(parity);
      compute(offset(stage), loads_result ? offset(stage) + conv_.source.bytes : result, tile);
      if constexpr (!loads_result) {
        result_.publish();
        result_.await_stores();
      }
      const int next = queue(turn + conv_.stages);
      if (thread_index() == 0) shared_store(next, claimed + (conv_.stages * stride_));
      block_barrier();
      // TMA works in order, and a store would wait long behind a load.
      if constexpr (!loads_result) {
        result_.store(result, [&] { return split_index(tile, conv_.tiles); });
        if (conv_.result_patches > 1) result = (2 * results) + conv_.result.bytes - result;
      }
      load(shared_load<int>(next), stage);
      if (++stage == conv_.stages) {
        stage = 0;
        parity ^= 1;
      }
    }
    if constexpr (!loads_result) result_.await_stores();
  }

  /// After for_each_tile, goes through the same tiles again, with one stage.
  template <class Compute>
  COHORT_DEVICE void repeat_each_tile(const Compute& compute) const
    requires loads_result
  {
    int uses = ceil_div(ceil_div(conv_.tile_count - first_tile_, stride_), conv_.stages);
    COHORT_NO_UNROLL
    for (int tile = first_tile_; tile < conv_.tile_count; tile += stride_, ++uses) {
      load(tile, 0);
      full(0).wait(uses % 2);
      compute(0, conv_.source.bytes, tile);
      block_barrier();
    }
  }

 private:
  static constexpr int queue_length = 8;
  static_assert(queue_length > most_halo_stages + 1 &&
                (queue_length * 4) + (most_halo_stages * Mbarrier::bytes) <= halo_ring_state_bytes);

  /// The offset in shared memory of the tile index for iteration `turn`.
  COHORT_DEVICE int queue(int turn) const {
    return conv_.ring_state + ((turn & (queue_length - 1)) * 4);
  }

  COHORT_DEVICE Mbarrier full(int stage) const {
    return Mbarrier(conv_.ring_state + (queue_length * 4) + (stage * Mbarrier::bytes));
  }

  COHORT_DEVICE int offset(int stage) const {
    return stage * (conv_.source.bytes + (loads_result ? conv_.result.bytes : 0));
  }

  COHORT_DEVICE void load(int tile, int stage) const {
    if (tile >= conv_.tile_count) return;
    const auto corner = [&] { return split_index(tile, conv_.tiles); };
    source_.load(offset(stage), corner, full(stage));
    if constexpr (loads_result) {
      result_.load(offset(stage) + conv_.source.bytes, corner, full(stage));
    }
  }

  const HaloConv& conv_;
  TmaPatchMover source_;
  TmaPatchMover result_;
  int first_tile_;
  int stride_;
};

}  // namespace cohort::detail
