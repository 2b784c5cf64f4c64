// Views of expert layers: gathered tokens, preshuffled weights, and gates paired with values.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/vector.hpp"
#include "cohort/tile/view/matrix.hpp"

namespace cohort::detail {

/// Row i is row indices[i] of the matrix that starts at `data`, or zeros if there is no such row.
template <class T, Major major>
struct GatheredView : MatrixView<T, major> {
  const std::int32_t* indices;
  int source_rows;

  COHORT_DEVICE Location row(int i) const {
    const int index = i < this->rows ? global_load(indices + i) : -1;
    const bool exists = index >= 0 && index < source_rows;
    return {(exists ? index : 0) * this->row_stride, exists};
  }
};

/// Bands of 16 rows, in which the rows' chunks are interleaved. `data` is at the start of a band.
template <class T, Major major>
struct PreshuffledView : MatrixView<T, major> {
  static constexpr int band_rows = 16;
  static constexpr int vector_width = chunk_elements<T>;

  COHORT_DEVICE const T* origin(int k) const { return this->data + (std::int64_t{k} * band_rows); }

  COHORT_DEVICE Location row(int i) const {
    return {((i & -band_rows) * this->row_stride) + ((i & (band_rows - 1)) * vector_width),
            i < this->rows};
  }

  COHORT_DEVICE Location depth(int k, int j) const {
    return {((j & -vector_width) * band_rows) + (j & (vector_width - 1)), j < this->depths - k};
  }

  COHORT_DEVICE static bool rows_adjacent() { return true; }
};

template <class T, Major major>
struct ViewTraits<PreshuffledView<T, major>> : ViewTraits<void> {
  static constexpr bool is_preshuffled = true;
};

/// Rows in each half of a gated tile.
inline constexpr int pair_rows = 128;

/// The second half of the tile's rows lies `distance` rows after the first. `rows` holds for each.
template <class View>
struct PairedView : View {
  int distance;

  COHORT_DEVICE Location row(int i) const {
    const int in_half = i % pair_rows;
    return {View::row(in_half + (i / pair_rows * distance)).offset, in_half < this->rows};
  }
};

template <class View>
struct ViewTraits<PairedView<View>> : ViewTraits<View> {
  static constexpr bool is_paired = true;
};

}  // namespace cohort::detail
