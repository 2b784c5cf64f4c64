#pragma once

#include "cohort/epilogue/store_run.hpp"

namespace cohort::detail {

/// Stores a tile straight from each lane's sums, which must be runs of the widest aligned vector.
template <class Output, class Sums>
COHORT_DEVICE void store_vectors(const Output& output, const Sums& sums) {
  constexpr int count = lesser(Sums::run, chunk_elements<typename Output::Element>);
  COHORT_UNROLL
  for (int i = 0; i < Sums::rows; ++i) {
    if (sums.row(i) >= output.rows) continue;
    const auto row = output.row(sums.row(i));
    COHORT_UNROLL
    for (int j = 0; j < Sums::runs * Sums::run; j += count) {
      const int column = sums.column(j / Sums::run) + (j % Sums::run);
      Vector<float, count> values;
      COHORT_UNROLL
      for (int e = 0; e < count; ++e) values[e] = sums.sum(i, j / Sums::run, (j % Sums::run) + e);
      if (column < output.columns) store_run(output, row, column, values);
    }
  }
}

/// Stores a tile straight from each lane's sums, into any output.
template <class Output, class Sums>
COHORT_DEVICE void store_directly(const Output& output, const Sums& sums) {
  if (output.vectors) return store_vectors(output, sums);
  COHORT_UNROLL
  for (int i = 0; i < Sums::rows; ++i) {
    if (sums.row(i) >= output.rows) continue;
    const auto row = output.row(sums.row(i));
    constexpr int count = Sums::runs * Sums::run;
    float queue[count];
    COHORT_UNROLL
    for (int j = 0; j < count; ++j) queue[j] = sums.sum(i, j / Sums::run, j % Sums::run);
    // Registers cannot be indexed, and unrolling would copy the functor for each, so they move up.
    COHORT_NO_UNROLL
    for (int j = 0; j < count; ++j) {
      const int column = sums.column(j / Sums::run) + (j % Sums::run);
      if (column < output.columns) store_one(output, row, column, queue[0]);
      COHORT_UNROLL
      for (int place = 1; place < count; ++place) queue[place - 1] = queue[place];
    }
  }
}

}  // namespace cohort::detail
