#pragma once

#include "cohort/epilogue/store.hpp"
#include "cohort/epilogue/store_values.hpp"

namespace cohort::detail {

/// Stores a tile straight from each lane's accumulators, into an output that has `vectors`.
template <class Output, class Accumulators>
COHORT_DEVICE void store_vectors(const Output& output, const Accumulators& acc) {
  constexpr int count = min(Accumulators::vector_width, chunk_elements<typename Output::Element>);
  COHORT_UNROLL
  for (int i = 0; i < Accumulators::rows; ++i) {
    if (acc.row(i) >= output.rows) continue;
    const auto row = output.row(acc.row(i));
    COHORT_UNROLL
    for (int j = 0; j < Accumulators::vector_count * Accumulators::vector_width; j += count) {
      const int column =
          acc.column(j / Accumulators::vector_width) + (j % Accumulators::vector_width);
      Vector<float, count> values;
      COHORT_UNROLL
      for (int e = 0; e < count; ++e)
        values[e] =
            acc.get(i, j / Accumulators::vector_width, (j % Accumulators::vector_width) + e);
      if (column < output.columns) store_vector(output, row, column, values);
    }
  }
}

/// Stores a tile straight from each lane's accumulators, into any output.
template <class Output, class Accumulators>
COHORT_DEVICE void store_directly(const Output& output, const Accumulators& acc) {
  if (output.vectors) return store_vectors(output, acc);
  COHORT_UNROLL
  for (int i = 0; i < Accumulators::rows; ++i) {
    if (acc.row(i) >= output.rows) continue;
    const auto row = output.row(acc.row(i));
    constexpr int count = Accumulators::vector_count * Accumulators::vector_width;
    float queue[count];
    COHORT_UNROLL
    for (int j = 0; j < count; ++j)
      queue[j] = acc.get(i, j / Accumulators::vector_width, j % Accumulators::vector_width);
    // Registers cannot be indexed, and unrolling would copy the functor's code for each value. So
    // the values shift through queue[0].
    COHORT_NO_UNROLL
    for (int j = 0; j < count; ++j) {
      const int column =
          acc.column(j / Accumulators::vector_width) + (j % Accumulators::vector_width);
      if (column < output.columns) store_one(output, row, column, queue[0]);
      COHORT_UNROLL
      for (int place = 1; place < count; ++place) queue[place - 1] = queue[place];
    }
  }
}

/// Needs no shared memory. On AMD a lane holds enough adjacent columns for vector stores.
template <class Output>
struct DirectStore {
  static constexpr int wave_bytes = 0;

  template <class Accumulators>
  COHORT_DEVICE static void store(const Output& output, const Accumulators& acc,
                                  const StorePlace& /*place*/) {
    store_directly(output, acc);
  }
};

}  // namespace cohort::detail
