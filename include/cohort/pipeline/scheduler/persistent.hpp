#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/core/config.hpp"
#include "cohort/core/fast_divisor.hpp"
#include "cohort/pipeline/scheduler/tile_order.hpp"

namespace cohort::detail {

/// A block's share of the work. An item is one slice of one tile's K steps.
template <Config config, class Problem>
class PersistentScheduler {
 public:
  using Work = Problem;

  COHORT_DEVICE PersistentScheduler(const typename Problem::Params& params,
                                    RareParameter<int> most_items,
                                    RareParameter<FastDivisor> split_k)
      : problem_(params, TileShape{config.tile_m, config.tile_n}),
        split_k_(split_k),
        most_items_(most_items) {
#if COHORT_NVIDIA
    hop_ = (2 * (block_index() & -cluster_blocks())) + cluster_blocks();
    item_ = block_index() - hop_;
#else
    item_ = remap_by_xcd(block_index(), block_count(), xcd_count(config.target)) - block_count();
#endif
  }

  /// Moves to the block's first or next item, if there is one.
  COHORT_DEVICE bool advance() {
#if COHORT_NVIDIA
    // The blocks are dealt to forwards and backwards in turn, which evens out long and short items.
    if (item_ >= most_items_.get() - hop_) return false;
    item_ += hop_;
    hop_ = (2 * block_count()) - hop_;
#else
    if (item_ >= most_items_.get() - block_count()) return false;
    item_ += block_count();
#endif
    const auto [tile, slice] = tile_and_slice();
    if (!problem_.find(tile)) return false;
    const int all_steps = ceil_div(problem_.depth(), step_elements<typename Problem::A::Element>);
    const auto [each, longer] = split_k_.get().split(all_steps);
    first_step_ = (slice * each) + min(slice, longer);
    steps_ = each + (slice < longer ? 1 : 0);
    return true;
  }

  COHORT_DEVICE const Problem& problem() const { return problem_; }

  /// The item's number if a tile's slices follow each other.
  COHORT_DEVICE int place() const {
    if constexpr (!COHORT_NVIDIA) return item_;
    const auto [tile, slice] = tile_and_slice();
    return (tile * split_k_.get().divisor()) + slice;
  }

  COHORT_DEVICE int steps() const { return steps_; }
  /// One of the item's steps, counted from the start of K.
  COHORT_DEVICE int step(int index) const { return first_step_ + index; }

#if COHORT_NVIDIA
  static constexpr int published_bytes() { return chunk_bytes + Problem::published_bytes; }

  /// For an WorkQueue. `found` is what advance() returned.
  COHORT_DEVICE void publish(int offset, bool found) const {
    if (lane_index() == 0) shared_store(offset, Published{item_, first_step_, steps_, found});
    if (found) problem_.publish(offset + chunk_bytes);
  }

  COHORT_DEVICE bool adopt(int offset) {
    const auto published = shared_load<Published>(offset);
    if (!published.found) return false;
    item_ = published.item;
    first_step_ = published.first_step;
    steps_ = published.steps;
    problem_.adopt(offset + chunk_bytes);
    return true;
  }
#endif

 private:
  struct Published {
    int item;
    int first_step;
    int steps;
    alignas(4) bool found;
  };

  COHORT_DEVICE QuotientRemainder tile_and_slice() const {
#if COHORT_NVIDIA
    // Twins take the same slice of neighbouring tiles.
    const int peer = cluster_blocks() - 1;
    const auto [tile, slice] = split_k_.get().split(item_ >> peer);
    return {(tile << peer) + (item_ & peer), slice};
#else
    return split_k_.get().split(item_);
#endif
  }

  Problem problem_;
  RareParameter<FastDivisor> split_k_;
  RareParameter<int> most_items_;
  int item_ = 0;
#if COHORT_NVIDIA
  int hop_ = 0;
#endif
  int first_step_ = 0;
  int steps_ = 0;
};

}  // namespace cohort::detail
