// Checks a Preshuffle, and says where each chunk of its output comes from.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/checks.hpp"
#include "cohort/core/overlap.hpp"
#include "cohort/core/vector.hpp"
#include "cohort/op/weights/arguments.hpp"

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
            static_cast<int>(lesser<std::int64_t>(row_bytes - first, chunk_bytes))};
  }
};

/// Looks at no pointer. The map of an empty stack stays empty.
template <class T>
Status map_sizes(const Preshuffle<T>& args, ShuffleMap& map) {
  constexpr int values_per_object = std::is_same_v<T, fp4x2> ? 2 : 1;
  constexpr std::int64_t size = sizeof(T);
  static_assert(chunk_bytes % size == 0, "16 bytes must hold whole elements");
  COHORT_DETAIL_TRY(check_extent(args.groups, "groups"));
  COHORT_DETAIL_TRY(check_extent(args.n, "n"));
  COHORT_DETAIL_TRY(check_extent(args.k, "k"));
  if (args.k % values_per_object != 0) return invalid("k = ", args.k, ": must be even for fp4");
  if (args.groups == 0 || args.n == 0 || args.k == 0) return {};

  const std::int64_t length = args.k / values_per_object;
  if (args.n * length > max_span / args.groups) {
    return invalid("groups x n x k = ", args.groups, " x ", args.n, " x ", args.k,
                   ": must be at most ", max_span, " elements");
  }
  const std::int64_t stride = args.stride == 0 ? length : args.stride;
  COHORT_DETAIL_TRY(check_range(stride, args.n == 1 ? 0 : length, max_span, "stride"));
  COHORT_DETAIL_TRY(check_span(stride, args.n, "stride"));
  const std::int64_t group_stride = args.group_stride == 0 ? args.n * stride : args.group_stride;
  COHORT_DETAIL_TRY(check_range(group_stride, 0, max_span, "group_stride"));
  COHORT_DETAIL_TRY(check_span(group_stride, args.groups, "group_stride"));
  map = {args.groups, args.n, length * size, stride * size, group_stride * size};
  return {};
}

template <class T>
Status check_preshuffle(Preshuffle<T> args, ShuffleMap& map) {
  default_to_empty(args.shuffled, args.n, args.k);
  COHORT_DETAIL_TRY(map_sizes(args, map));
  if (map.chunks() == 0) return {};
  COHORT_DETAIL_TRY(check_pointer(args.weights, "weights"));
  COHORT_DETAIL_TRY(check_pointer(args.shuffled, "shuffled"));
  const Footprint weights(
      reinterpret_cast<const std::uint8_t*>(args.weights),
      {{map.groups, map.group_stride}, {map.rows, map.stride}, {map.row_bytes, 1}});
  return check_disjoint({args.shuffled, map.chunks() * chunk_bytes}, "shuffled", weights,
                        "weights");
}

}  // namespace cohort::detail
