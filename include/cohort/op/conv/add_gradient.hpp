#pragma once

#include <cstdint>

#include "cohort/op/conv/geometry.hpp"
#include "cohort/op/launch_tiled.hpp"

namespace cohort::detail {

/// Adds each weight's partial sums in their order, and rounds once. A thread takes `run`
/// neighbouring channels of the large image.
template <class Gradient>
struct AddGradient {
  struct Params {
    Gradient* filter;
    Partials partials;
    std::int64_t tap_strides[spatial_axes];
    std::int64_t group_stride;
    std::int64_t row_stride;
    std::int64_t channel_stride;
    std::int64_t runs;
    FastDivisor taps[spatial_axes];
    FastDivisor group_rows;
    FastDivisor group_channels;
    FastDivisor merge;
    FastDivisor tile_m;
    FastDivisor tile_n;
    int row_tiles;
    int column_tiles;
    int row_runs;
    int run;  ///< 1 or 4.
  };

  static constexpr int threads = 128;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    COHORT_NO_UNROLL
    for (std::int64_t index = (std::int64_t{block_index()} * threads) + thread_index();
         index < params.runs; index += std::int64_t{block_count()} * threads) {
      add(reread(params), static_cast<int>(index / params.row_runs),
          static_cast<int>(index % params.row_runs) * params.run);
    }
  }

 private:
  /// On AMD each keeps its condition in two scalar registers.
  static constexpr int loads_in_flight = COHORT_NVIDIA ? 66 : 32;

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
    if (params.run == 1) {
      write(first, 0, params.partials.template total<1, loads_in_flight>(tile, shape, place));
    } else {
      write(first, params.channel_stride,
            params.partials.template total<4, 12>(tile, shape, place));
    }
  }

  template <int count>
  COHORT_DEVICE static void write(Gradient* first, std::int64_t stride,
                                  const Vector<float, count>& sums) {
    COHORT_UNROLL
    for (int i = 0; i < count; ++i) global_store(first + (i * stride), narrow<Gradient>(sums[i]));
  }
};

/// The partials hold each set of `merge` groups in tiles of this shape.
template <class Gradient>
Status add_gradient(const ConvGeometry& conv, TileShape tile, int merge, Partials partials,
                    Stream stream) {
  using Kernel = AddGradient<Gradient>;
  // Many slices mean few weights, which need every thread that they can get.
  const int run = conv.large.channels % 4 == 0 && partials.slices.divisor() <= 24 ? 4 : 1;
  const int row_runs = conv.taps() * conv.large.channels / run;
  const std::int64_t runs = std::int64_t{conv.groups} * conv.small.channels * row_runs;
  const auto taps = [&](int axis) { return FastDivisor(conv.axes[axis].filter); };
  const auto& strides = conv.filter_strides;
  return launch<Kernel>(
      {.filter = static_cast<Gradient*>(const_cast<void*>(conv.filter)),
       .partials = partials,
       .tap_strides = {strides[0], strides[1], strides[2]},
       .group_stride = conv.filter_group_stride,
       .row_stride = conv.small.filter_stride,
       .channel_stride = conv.large.filter_stride,
       .runs = runs,
       .taps = {taps(0), taps(1), taps(2)},
       .group_rows = FastDivisor(conv.small.channels),
       .group_channels = FastDivisor(conv.large.channels),
       .merge = FastDivisor(merge),
       .tile_m = FastDivisor(tile.m),
       .tile_n = FastDivisor(tile.n),
       .row_tiles = ceil_div(merge * conv.small.channels, tile.m),
       .column_tiles = ceil_div(conv.taps() * merge * conv.large.channels, tile.n),
       .row_runs = row_runs,
       .run = run},
      blocks_for(runs, Kernel::threads), stream);
}

}  // namespace cohort::detail
