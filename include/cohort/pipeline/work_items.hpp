#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/core/config.hpp"
#include "cohort/core/fast_divisor.hpp"
#include "cohort/pipeline/tile_order.hpp"

namespace cohort::detail {

/// A block's share of the work. An item is one slice of one tile's K steps.
template <Config config, class Problem>
class WorkItems {
 public:
  using Work = Problem;

  COHORT_DEVICE WorkItems(const typename Problem::Params& params, RareParameter<int> most_items,
                          RareParameter<FastDivisor> slices)
      : problem_(params, TileShape{config.tile_m, config.tile_n}),
        slices_(slices),
        most_items_(most_items),
        item_(gather_by_die(block_index(), block_count(), die_count(config.target)) -
              block_count()) {}

  /// Moves to the block's first or next item, if there is one.
  COHORT_DEVICE bool advance() {
    if (item_ >= most_items_.get() - block_count()) return false;
    item_ += block_count();
    const auto [tile, slice] = slices_.get().split(item_);
    if (!problem_.find(tile)) return false;
    const int all_steps = ceil_div(problem_.depth(), step_elements<typename Problem::A::Element>);
    const auto [each, longer] = slices_.get().split(all_steps);
    first_step_ = (slice * each) + lesser(slice, longer);
    steps_ = each + (slice < longer ? 1 : 0);
    return true;
  }

  COHORT_DEVICE const Problem& problem() const { return problem_; }
  COHORT_DEVICE int item() const { return item_; }
  COHORT_DEVICE int steps() const { return steps_; }
  /// One of the item's steps, counted from the start of K.
  COHORT_DEVICE int step(int index) const { return first_step_ + index; }

 private:
  Problem problem_;
  RareParameter<FastDivisor> slices_;
  RareParameter<int> most_items_;
  int item_;
  int first_step_ = 0;
  int steps_ = 0;
};

}  // namespace cohort::detail
