// What all stores have. A Store<Output> writes a wave's accumulators through an output view:
//   wave_bytes                  the shared memory that each wave needs for it
//   store(output, acc, place)   the whole wave calls it
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/fast_divisor.hpp"
#include "cohort/core/vector.hpp"
#include "cohort/tile/packed.hpp"
#include "cohort/tile/view/matrix.hpp"
#include "cohort/tile/view/output.hpp"

namespace cohort::detail {

/// The workspace for split-K's fp32 partial tiles. `data` is null if there are none.
struct Partials {
  float* data;
  FastDivisor split_k;

  COHORT_DEVICE float* tile(int item, TileShape shape) const {
    return data + (static_cast<std::int64_t>(item) * shape.m * shape.n);
  }

  /// Reduces `count` adjacent values over every `step`th split of K from `from` on, always in the
  /// same order.
  template <int count, int in_flight>
  COHORT_DEVICE Vector<float, count> total(int tile_index, TileShape shape, int place, int from = 0,
                                           int step = 1) const {
    using Values = Vector<float, count>;
    const float* first = tile(tile_index * split_k.divisor(), shape) + place;
    Values sum{};
    COHORT_NO_UNROLL
    for (int split = from; split < split_k.divisor(); split += in_flight * step) {
      Values parts[in_flight]{};
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        const std::int64_t offset = std::int64_t{split + (i * step)} * (shape.m * shape.n);
        if (split + (i * step) < split_k.divisor()) {
          parts[i] = bit_cast<Values>(load_words<count>(first + offset));
        }
      }
      COHORT_UNROLL
      for (int i = 0; i < in_flight * count; ++i) sum[i % count] += parts[i / count][i % count];
    }
    return sum;
  }
};

struct StorePlace {
  const Partials& partials;
  int item;
  int shared_offset;  ///< Of the wave's own `wave_bytes`.
};

}  // namespace cohort::detail
