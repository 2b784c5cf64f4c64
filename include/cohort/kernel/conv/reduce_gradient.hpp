#pragma once

#include <cstdint>

#include "cohort/core/conv_geometry.hpp"
#include "cohort/epilogue/store.hpp"
#include "cohort/tile/view/panel_overlap.hpp"

namespace cohort::detail {

/// Adds each weight's split-K partials in a fixed order, and rounds once. A few neighbouring lanes
/// share the partials of `vector_width` adjacent channels of the forward input.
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
    int tap_columns;
    bool has_overlapping_panels;
    /// Between the numbers of neighbouring tiles.
    int set_step;
    int row_step;
    int column_step;
    int row_vectors;
    int vector_width;  ///< 1, 4, or 16 where the splits are few and dw has aligned chunks.
    int sharer_bits;   ///< The logarithm of the lanes that share a vector.
    int tied_groups;   ///< Those that have the same weights, whose sums add up.
  };

  static constexpr int threads = 128;
  static constexpr int shared_bytes = 0;
  static constexpr int blocks_per_unit = 6;
  static constexpr bool has_own_dependency_wait = true;
  static constexpr int loads_in_flight = 8;

  COHORT_DEVICE static void run(const Params& params) {
    // Whole waves stay in the loop, as their lanes exchange sums.
    COHORT_NO_UNROLL
    for (std::int64_t first = std::int64_t{block_index()} * threads;
         first >> params.sharer_bits < params.vector_count;
         first += std::int64_t{block_count()} * threads) {
      const std::int64_t index = (first + thread_index()) >> params.sharer_bits;
      if (params.vector_width == 1) {
        add<1>(reread(params), index);
      } else if (params.vector_width == 4) {
        add<4>(reread(params), index);
      } else {
        add<16>(reread(params), index);
      }
    }
  }

 private:
  COHORT_DEVICE static int column_of(const Params& params, int tap, int channel) {
    if (!has_tma || !params.has_overlapping_panels) return (tap * params.tap_columns) + channel;
    constexpr int panels = PanelOverlap::panels;
    const int in_panel = channel % panel_channels;
    return (panels * ((tap / panels * params.tap_columns) + channel - in_panel)) +
           (tap % panels * panel_channels) + in_panel;
  }

  template <int width>
  COHORT_DEVICE static void add(const Params& params, std::int64_t index) {
    const std::int64_t vector = min(index, params.vector_count - 1);
    // The row counts over all groups, and the column over one group's taps and channels.
    const auto [group, row] =
        params.group_rows.split(static_cast<int>(vector / params.row_vectors));
    const auto [tap, channel] =
        params.group_channels.split(static_cast<int>(vector % params.row_vectors) * width);
    const int sharers = 1 << params.sharer_bits;
    const int sharer = thread_index() & (sharers - 1);
    Gradient* first = params.filter + (group * params.group_stride) + (row * params.row_stride) +
                      (channel * params.channel_stride);
    int rest = tap;
    COHORT_UNROLL
    for (int i = spatial_axes - 1; i >= 0; --i) {
      const auto split = params.taps[i].split(rest);
      rest = split.quotient;
      first += split.remainder * params.tap_strides[i];
    }
    first = in_registers(first);
    grid_dependency_wait();

    Vector<float, width> sums{};
    COHORT_NO_UNROLL
    for (int tied = 0; tied < params.tied_groups; ++tied) {
      const auto [set, member] = params.merge.split(group + tied);
      const auto down = params.tile_m.split((member * params.group_rows.divisor()) + row);
      const auto across = params.tile_n.split(
          column_of(params, tap, (member * params.group_channels.divisor()) + channel));
      const int tile = (set * params.set_step) + (down.quotient * params.row_step) +
                       (across.quotient * params.column_step);
      const TileShape shape{params.tile_m.divisor(), params.tile_n.divisor()};
      const auto part = params.partials.template total<width, loads_in_flight / ceil_div(width, 4)>(
          tile, shape, (down.remainder * shape.n) + across.remainder, sharer, sharers);
      COHORT_UNROLL
      for (int i = 0; i < width; ++i) sums[i] += part[i];
    }
    COHORT_NO_UNROLL
    for (int distance = 1; distance < sharers; distance *= 2) {
      COHORT_UNROLL
      for (int i = 0; i < width; ++i) sums[i] += shuffle(sums[i], lane_index() ^ distance);
    }
    if (sharer != 0 || index != vector) return;
    if constexpr (width == 16) {
      Packed<Gradient, width> values;
      COHORT_UNROLL
      for (int i = 0; i < width; i += 2) values.set_pair(i, sums[i], sums[i + 1]);
      store_words(first, values.words);
    } else {
      COHORT_UNROLL
      for (int i = 0; i < width; ++i)
        global_store(first + (i * params.channel_stride), narrow<Gradient>(sums[i]));
    }
  }
};

}  // namespace cohort::detail
