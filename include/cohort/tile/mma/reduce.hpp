// Reductions of a wave's accumulators. The whole wave calls them. A tile's rows and columns are
// spread over waves, so each works on a band that always lies within one.
#pragma once

#include "cohort/arch/device.hpp"

namespace cohort::detail {

inline constexpr int row_band_columns = 32;
inline constexpr int column_band_rows = 16;

/// Combines the values of `count` lanes that lie `step` apart, in the same order for each.
template <int count, int step, class Combine>
COHORT_DEVICE float combine_lanes(float value, const Combine& combine) {
  COHORT_UNROLL
  for (int distance = 1; distance < count; distance *= 2) {
    value = combine(value, shuffle(value, lane_index() ^ (distance * step)));
  }
  return value;
}

/// Otherwise AMD would keep each column's condition for the next row, in scalar registers.
template <class Tile>
COHORT_DEVICE int columns_anew(const Tile& tile) {
  return has_scalar_registers ? opaque(tile.columns) : tile.columns;
}

/// Calls emit(row, first_column, total) once for each row's part of each band of row_band_columns.
/// `tile` has the `rows` and `columns` that exist.
template <class Accumulators, class Tile, class Combine, class Emit>
COHORT_DEVICE void reduce_rows(const Accumulators& acc, const Tile& tile, float identity,
                               const Combine& combine, const Emit& emit) {
  constexpr int width = Accumulators::vector_width;
  constexpr int band_vectors = row_band_columns / (width * Accumulators::row_lanes);
  static_assert(Accumulators::vector_count % band_vectors == 0,
                "reduce_rows needs each wave to hold a multiple of 32 columns");
  COHORT_UNROLL
  for (int i = 0; i < Accumulators::rows; ++i) {
    COHORT_UNROLL
    for (int first = 0; first < Accumulators::vector_count; first += band_vectors) {
      const int left = acc.column(first);
      const int columns = columns_anew(tile) - left;
      float total = identity;
      COHORT_UNROLL
      for (int n = 0; n < band_vectors * width; ++n) {
        const bool exists = (n / width * width * Accumulators::row_lanes) + (n % width) < columns;
        total = combine(total, exists ? acc.get(i, first + (n / width), n % width) : identity);
      }
      total = combine_lanes<Accumulators::row_lanes, Accumulators::row_lane_step>(total, combine);
      if (left % row_band_columns == 0 && columns > 0 && acc.row(i) < tile.rows) {
        emit(acc.row(i), left, total);
      }
    }
  }
}

/// Calls emit(first_row, column, total) once for each column's part of each band of
/// column_band_rows.
template <class Accumulators, class Tile, class Combine, class Emit>
COHORT_DEVICE void reduce_columns(const Accumulators& acc, const Tile& tile, float identity,
                                  const Combine& combine, const Emit& emit) {
  constexpr int width = Accumulators::vector_width;
  constexpr int lanes = wave_lanes() / Accumulators::row_lanes;
  constexpr int lane_step = Accumulators::row_lane_step == 1 ? Accumulators::row_lanes : 1;
  constexpr int lane_rows = column_band_rows / lanes;
  COHORT_UNROLL
  for (int first = 0; first < Accumulators::rows; first += lane_rows) {
    const int top = acc.row(first);
    const int columns = columns_anew(tile);
    COHORT_UNROLL
    for (int n = 0; n < Accumulators::vector_count * width; ++n) {
      float total = identity;
      COHORT_UNROLL
      for (int i = first; i < first + lane_rows; ++i) {
        total =
            combine(total, acc.row(i) < tile.rows ? acc.get(i, n / width, n % width) : identity);
      }
      total = combine_lanes<lanes, lane_step>(total, combine);
      const int column = acc.column(n / width) + (n % width);
      if (top % column_band_rows == 0 && top < tile.rows && column < columns)
        emit(top, column, total);
    }
  }
}

}  // namespace cohort::detail
