// How the halo kernels walk down a column of a patch.
#pragma once

#include "cohort/arch/read_ahead.hpp"
#include "cohort/tile/view/halo.hpp"

namespace cohort::detail {

/// Loads each source row of a row tile once, and calls visit(tap, row, loaded) for each tap and
/// result row that uses it. In this order, consecutive MMAs are independent. On AMD the loads
/// are `lead` rows ahead.
template <int taps, int lead = 3, class Load, class Visit>
COHORT_DEVICE void slide(const Load& load, const Visit& visit) {
  const auto use = [&](int source_row, const auto& loaded) {
    COHORT_UNROLL
    for (int tap = 0; tap < taps; ++tap) {
      const int row = source_row - tap;
      if (row >= 0 && row < row_tile_height) visit(tap, row, loaded);
    }
  };
  read_ahead<row_tile_height + taps - 1, lead>(load, use);
}

}  // namespace cohort::detail
