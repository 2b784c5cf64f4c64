#pragma once

#include "cohort/epilogue/gated_silu.hpp"

namespace cohort::detail {

/// Accumulators of half the width: silu of the left half times the right half, both first rounded
/// to T, as if they had been stored. A wave must hold whole rows of the tile.
template <class Accumulators, class T>
class GatedAccumulators {
 public:
  static constexpr int rows = Accumulators::rows;
  static constexpr int vector_count = Accumulators::vector_count / 2;
  static constexpr int vector_width = Accumulators::vector_width;
  static constexpr int row_lanes = Accumulators::row_lanes;
  static constexpr int row_lane_step = Accumulators::row_lane_step;

  COHORT_DEVICE explicit GatedAccumulators(const Accumulators& acc) : acc_(acc) {}

  COHORT_DEVICE int row(int i) const { return acc_.row(i); }
  COHORT_DEVICE int column(int j) const { return acc_.column(j); }
  COHORT_DEVICE int band_row(int band) const { return acc_.band_row(band); }
  COHORT_DEVICE int first_column() const { return acc_.first_column(); }

  COHORT_DEVICE float get(int i, int j, int element) const {
    const auto pair =
        narrow_pair<T>(acc_.get(i, j, element), acc_.get(i, j + vector_count, element));
    return gated_silu(widen(pair[0]), widen(pair[1]));
  }

 private:
  const Accumulators& acc_;
};

/// The Transform of a gated GEMM.
struct Gate {
  template <class Output, class Accumulators>
  COHORT_DEVICE static auto apply(const Output& /*output*/, const Accumulators& acc) {
    return GatedAccumulators<Accumulators, typename Output::Element>(acc);
  }
};

}  // namespace cohort::detail
