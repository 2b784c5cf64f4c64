// Moves the halo kernels' patches with TMA, in one instruction for each image of a patch.
#pragma once

#include "cohort/arch/nvidia/copy.hpp"
#include "cohort/tile/load/patch.hpp"

namespace cohort::detail {

/// Thread 0 issues the TMA copies. A patch that has segments falls back on the block's threads.
class TmaPatchMover {
 public:
  COHORT_DEVICE TmaPatchMover(const Patch& patch, const PatchMaps& maps, int first_byte,
                              int threads)
      : patch_(patch),
        maps_(maps),
        by_threads_(patch, first_byte, threads),
        first_byte_(first_byte) {
    if (uses_tma() && drives()) prefetch_tensor_map(map());
  }

  COHORT_DEVICE bool uses_tma() const { return patch_.segments == 0; }

  /// The arrivals that one load makes on its mbarrier.
  COHORT_DEVICE int arrivals(int threads) const { return uses_tma() ? 1 : threads; }

  template <class Tile>
  COHORT_DEVICE void load(int offset, const Tile& tile, Mbarrier barrier) const {
    if (!uses_tma()) {
      by_threads_.load(patch_, offset, tile());
      barrier.arrive_after_copies();
    } else if (drives()) {
      barrier.arrive_expecting(maps_.images * maps_.box_bytes);
      for_each_box(offset, tile(), [&](int place, const int (&at)[map_axes]) {
        tma_load_5d(place, map(), at, barrier);
      });
    }
  }

  /// Call it between the threads' writes to a patch and the barrier before its store.
  COHORT_DEVICE void publish() const {
    if (uses_tma()) fence_async_proxy();
  }

  template <class Tile>
  COHORT_DEVICE void store(int offset, const Tile& tile) const {
    if (!uses_tma()) {
      by_threads_.store(patch_, offset, tile());
    } else if (drives()) {
      for_each_box(offset, tile(), [&](int place, const int (&at)[map_axes]) {
        if (at[map_axes - 1] >= 0) tma_store_5d(place, map(), at);
      });
    }
  }

  /// After this and a barrier, the patches of earlier stores may be overwritten.
  COHORT_DEVICE void await_stores() const {
    if (drives()) tma_store_wait();
  }

 private:
  COHORT_DEVICE static bool drives() { return thread_index() == 0; }
  COHORT_DEVICE bool is_last() const {
    return first_byte_ + maps_.channel_block_bytes >= patch_.pixel_bytes;
  }
  COHORT_DEVICE const TensorMap* map() const { return is_last() ? &maps_.last : &maps_.inner; }

  /// An image past the end of the batch gets coordinate -1, which is out of bounds.
  template <class Copy>
  COHORT_DEVICE void for_each_box(int offset, const PatchIndex& tile, const Copy& copy) const {
    const int word = is_last() ? first_byte_ / PatchMaps::word_bytes : 0;
    const int channel_block = is_last() ? 0 : first_byte_ / chunk_bytes;
    COHORT_NO_UNROLL
    for (int i = 0; i < maps_.images; ++i) {
      const int image = patch_.origin(tile, 0) + i;
      const int chunk = image < patch_.sizes[0]
                            ? (image * (patch_.strides[0] / chunk_bytes)) + channel_block
                            : -1;
      const int at[] = {word, patch_.origin(tile, 3), patch_.origin(tile, 2),
                        patch_.origin(tile, 1), chunk};
      copy(offset + (i * patch_.pitches[0]), at);
    }
  }

  const Patch& patch_;
  const PatchMaps& maps_;
  PatchMover by_threads_;
  int first_byte_;
};

}  // namespace cohort::detail
