// How the halo kernels walk down a column of a patch.
#pragma once

#include <type_traits>

#include "cohort/tile/view/halo.hpp"

namespace cohort::detail {

/// Calls `action` with a count from 1 to `most` as a type, so that each count is fully unrolled.
template <int most, class Action>
COHORT_DEVICE void with_count(int count, const Action& action) {
  if constexpr (most > 1) {
    if (count < most) return with_count<most - 1>(count, action);
  }
  action(std::integral_constant<int, most>{});
}

/// Loads each source row of a row tile once, and calls visit(tap, row, loaded) for each tap and
/// result row that uses it. In this order, consecutive MMAs are independent.
template <int taps, class Load, class Visit>
COHORT_DEVICE void slide(const Load& load, const Visit& visit) {
  COHORT_UNROLL
  for (int source_row = 0; source_row < row_tile_height + taps - 1; ++source_row) {
    const auto loaded = load(source_row);
    COHORT_UNROLL
    for (int tap = 0; tap < taps; ++tap) {
      const int row = source_row - tap;
      if (row >= 0 && row < row_tile_height) visit(tap, row, loaded);
    }
  }
}

}  // namespace cohort::detail
