#pragma once

#include <cstdint>

#include "cohort/core/conv_geometry.hpp"
#include "cohort/epilogue/store.hpp"

namespace cohort::detail {

/// Adds each weight's split-K partials in a fixed order, and rounds once. A thread takes
/// `vector_width` adjacent channels of the forward input.
template <class Gradient>
struct ReduceGradient {
  struct Params {
    Gradient* filter;
    Partials partials;
    std::int64_t tap_strides[spatial_axes];
    std::int64_t group_stride;
    std::int64_t row_stride;
    std::int64_t channel_stride;
    std::int64_t vector_count;
    FastDivisor taps[spatial_axes];
    FastDivisor group_rows;
    FastDivisor group_channels;
    FastDivisor merge;
    FastDivisor tile_m;
    FastDivisor tile_n;
    int row_tiles;
    int column_tiles;
    int row_vectors;
    int vector_width;  ///< 1 or 4.
  };

  static constexpr int threads = 128;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    COHORT_NO_UNROLL
    for (std::int64_t index = (std::int64_t{block_index()} * threads) + thread_index();
         index < params.vector_count; index += std::int64_t{block_count()} * threads) {
      add(reread(params), static_cast<int>(index / params.row_vectors),
          static_cast<int>(index % params.row_vectors) * params.vector_width);
    }
  }

 private:
  /// On AMD each load keeps its predicate in two scalar registers.
  static constexpr int loads_in_flight = has_scalar_registers ? 32 : 66;

  /// `row` counts over all groups, and `column` over one group's taps and channels.
  COHORT_DEVICE static void add(const Params& params, int row, int column) {
    const auto [group, group_row] = params.group_rows.split(row);
    const auto [set, member] = params.merge.split(group);
    auto [tap, channel] = params.group_channels.split(column);
    const auto down = params.tile_m.split((member * params.group_rows.divisor()) + group_row);
    const auto across = params.tile_n.split(
        (((tap * params.merge.divisor()) + member) * params.group_channels.divisor()) + channel);
    const int tile =
        (((set * params.column_tiles) + across.quotient) * params.row_tiles) + down.quotient;
    const TileShape shape{params.tile_m.divisor(), params.tile_n.divisor()};
    const int place = (down.remainder * shape.n) + across.remainder;

    Gradient* first = params.filter + (group * params.group_stride) +
                      (group_row * params.row_stride) + (channel * params.channel_stride);
    COHORT_UNROLL
    for (int i = spatial_axes - 1; i >= 0; --i) {
      const auto split = params.taps[i].split(tap);
      tap = split.quotient;
      first += split.remainder * params.tap_strides[i];
    }
    if (params.vector_width == 1) {
      write(first, 0, params.partials.template total<1, loads_in_flight>(tile, shape, place));
    } else {
      write(first, params.channel_stride,
            params.partials.template total<4, 12>(tile, shape, place));
    }
  }

  template <int count>
  COHORT_DEVICE static void write(Gradient* first, std::int64_t stride,
                                  const Vector<float, count>& acc) {
    COHORT_UNROLL
    for (int i = 0; i < count; ++i) global_store(first + (i * stride), narrow<Gradient>(acc[i]));
  }
};

}  // namespace cohort::detail
