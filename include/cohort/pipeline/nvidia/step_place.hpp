#pragma once

#include "cohort/core/config.hpp"
#include "cohort/tile/problem_traits.hpp"

namespace cohort::detail {

/// Where a K step's tiles lie. A tile of A that serves a run of steps outlives its slot, so A has a
/// ring of its own. That needs no barriers: it has as many places, and turns no faster.
template <class Blocks, class Slot, int stages, bool may_reuse_a>
struct StepPlace {
  TileReuse reuse{};
  Slot slot{};
  int tile = 0;
  int use = 0;

  template <class Problem>
  COHORT_DEVICE static StepPlace first([[maybe_unused]] const typename Problem::Params& params) {
    if constexpr (may_reuse_a) {
      return {Problem::a_reuse(params)};
    } else {
      return {};
    }
  }

  COHORT_DEVICE bool reuses_a() const { return may_reuse_a && use != 0; }

  COHORT_DEVICE int a_offset() const {
    return may_reuse_a ? Blocks::a_offset(tile) + (use * reuse.lines * step_bytes)
                       : Blocks::a_offset(slot.index);
  }

  COHORT_DEVICE void advance() {
    slot.advance();
    if (!may_reuse_a || ++use != reuse.steps) return;
    use = 0;
    if (++tile == stages) tile = 0;
  }
};

}  // namespace cohort::detail
