#pragma once

#include "cohort/epilogue/gated_silu.hpp"

namespace cohort::detail {

/// Sums of half the width: silu of the left half times the right half, both first rounded to T, as
/// if they had been stored. A wave must hold whole rows of the tile.
template <class Sums, class T>
class GatedSums {
 public:
  static constexpr int rows = Sums::rows;
  static constexpr int runs = Sums::runs / 2;
  static constexpr int run = Sums::run;
  static constexpr int row_lanes = Sums::row_lanes;
  static constexpr int row_lane_step = Sums::row_lane_step;

  COHORT_DEVICE explicit GatedSums(const Sums& sums) : sums_(sums) {}

  COHORT_DEVICE int row(int i) const { return sums_.row(i); }
  COHORT_DEVICE int column(int j) const { return sums_.column(j); }
  COHORT_DEVICE int band_row(int band) const { return sums_.band_row(band); }
  COHORT_DEVICE int first_column() const { return sums_.first_column(); }

  COHORT_DEVICE float sum(int i, int j, int element) const {
    const auto pair = narrow_pair<T>(sums_.sum(i, j, element), sums_.sum(i, j + runs, element));
    return gated_silu(widen(pair[0]), widen(pair[1]));
  }

 private:
  const Sums& sums_;
};

}  // namespace cohort::detail
