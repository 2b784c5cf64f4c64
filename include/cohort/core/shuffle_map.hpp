// Where each chunk of preshuffled weights comes from.
#pragma once

#include <cstdint>

#include "cohort/core/math.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

/// Everything is counted in bytes, so one map serves all element types.
struct ShuffleMap {
  static constexpr int band_rows = 16;

  struct Source {
    std::int64_t offset;
    /// The rest of the chunk is padding.
    int bytes;
  };

  std::int64_t groups = 0;
  std::int64_t rows = 0;
  std::int64_t row_bytes = 0;
  std::int64_t stride = 0;
  std::int64_t group_stride = 0;

  [[nodiscard]] COHORT_HOST_DEVICE std::int64_t bands() const {
    return ceil_div<std::int64_t>(rows, band_rows);
  }

  [[nodiscard]] COHORT_HOST_DEVICE std::int64_t row_chunks() const {
    return ceil_div<std::int64_t>(row_bytes, chunk_bytes);
  }

  [[nodiscard]] COHORT_HOST_DEVICE std::int64_t chunks() const {
    return groups * bands() * band_rows * row_chunks();
  }

  [[nodiscard]] COHORT_HOST_DEVICE Source source(std::int64_t chunk) const {
    const std::int64_t tile = chunk / band_rows;
    const std::int64_t band = tile / row_chunks();
    const std::int64_t row = (band % bands() * band_rows) + (chunk % band_rows);
    const std::int64_t first = tile % row_chunks() * chunk_bytes;
    if (row >= rows) return {0, 0};
    return {(band / bands() * group_stride) + (row * stride) + first,
            static_cast<int>(min<std::int64_t>(row_bytes - first, chunk_bytes))};
  }
};

}  // namespace cohort::detail
