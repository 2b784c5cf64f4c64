// The last step of every store: apply the functor, round once, write.
#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

template <class Output, class Row>
COHORT_DEVICE void store_one(const Output& output, const Row& row, int column, float value) {
  using T = typename Output::Element;
  global_store(output.at(row, column), narrow<T>(output.apply(value, row, column)));
}

/// For an output with `vectors`, and `count` columns that exist and lie within one aligned chunk.
template <int count, class Output, class Row>
COHORT_DEVICE void store_vector(const Output& output, const Row& row, int column,
                                const Vector<float, count>& values) {
  using T = typename Output::Element;
  using Values = Vector<Vector<T, 2>, count / 2>;
  Values rounded;
  COHORT_UNROLL
  for (int i = 0; i < count; i += 2) {
    rounded[i / 2] = narrow_pair<T>(output.apply(values[i], row, column + i),
                                    output.apply(values[i + 1], row, column + i + 1));
  }
  global_store(reinterpret_cast<Values*>(output.at(row, column)), rounded);
}

}  // namespace cohort::detail
