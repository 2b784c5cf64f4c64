#pragma once

#include <cstdint>

#include "cohort/core/math.hpp"
#include "cohort/core/vector.hpp"

namespace cohort {

/// A strided matrix as an output.
template <class T>
struct MatrixOutput {
  using Element = T;
  static constexpr bool is_plain = true;

  T* data;  ///< The tile's corner.
  std::int64_t row_stride;
  std::int64_t column_stride;
  int rows;
  int columns;
  bool vectors;

  COHORT_DEVICE static int row(int i) { return i; }
  COHORT_DEVICE T* at(int row, int j) const {
    return data + (row * row_stride) + (j * column_stride);
  }
  COHORT_DEVICE static float apply(float value, int /*row*/, int /*j*/) { return value; }
  COHORT_DEVICE bool rows_adjacent() const { return row_stride < column_stride; }
};

/// The part of a row-major matrix from `corner` on, stored in vectors if its alignment allows.
template <class T>
COHORT_DEVICE MatrixOutput<T> row_major_output(T* corner, std::int64_t stride, int rows,
                                               int columns) {
  constexpr int width = detail::chunk_elements<T>;
  const bool vectors = detail::is_aligned(corner, detail::chunk_bytes) && stride % width == 0 &&
                       columns % width == 0;
  return {corner, stride, 1, rows, columns, vectors};
}

}  // namespace cohort
