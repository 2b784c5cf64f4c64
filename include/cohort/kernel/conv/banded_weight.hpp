#pragma once

#include <cstdint>

#include "cohort/tile/load/planes.hpp"
#include "cohort/tile/mma/banded.hpp"

namespace cohort::detail {

struct BandedWeightParams {
  BandedConv conv;
  FastDivisor filter_rows;
  FastDivisor filter_columns;
  FastDivisor taps;
  int lines;
  int totals;       ///< The offset in shared memory of the block's fp32 sums, by channel and line.
  float* partials;  ///< By channel, split and tap.
};

/// Backward-weight is a forward convolution whose filter is a tile of dy, and whose results are the
/// gradient. Its lines are counted by row, and then by place along the row.
template <Target on, class T, bool is_channels_last, int atoms>
struct BandedWeightGradient {
  using Params = BandedWeightParams;

  static constexpr Target target = on;
  static constexpr int threads = banded_threads;
  static constexpr int blocks_per_unit = banded_blocks_per_unit;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const auto [split, block] = params.conv.channel_blocks.split(block_index());
    const int first_channel = block * 2 * params.conv.pairs.divisor();
    clear_bands(params.conv);
    COHORT_NO_UNROLL
    for (int index = split; index < params.conv.tiles; index += params.conv.splits) {
      const BandedTile tile = reread(params).conv.tile(index);
      load_patch<is_channels_last>(reread(params).conv, first_channel, tile);
      const BandedConv& conv = reread(params).conv;
      load_planes<is_channels_last>(conv, conv.result, conv.bands, first_channel, tile);
      block_barrier();
      multiply(reread(params), first_channel, tile);
      block_barrier();
    }
    store(reread(params), first_channel, split);
  }

 private:
  static constexpr int channel_bytes = atoms * banded_side * banded_line_bytes;

  COHORT_DEVICE static void multiply(const Params& params, int first_channel,
                                     const BandedTile& tile) {
    const BandedConv& conv = params.conv;
    const auto place_of = [&](int line) {
      const auto [along, row] = params.filter_rows.split(min(line, params.lines - 1));
      return (row * conv.patch.row_pitch) + (along * 2 * banded_side);
    };
    COHORT_NO_UNROLL
    for (int channel = wave_index(); channel < conv.channels_from(first_channel);
         channel += threads / wave_size(on)) {
      const BandedProduct<on, T, atoms> product(
          conv,
          {conv.plane(conv.patch, channel), conv.plane(conv.bands, channel), tile.images,
           min(conv.tile_rows.divisor(), conv.result.height - tile.row),
           min(conv.tile_columns, conv.result.width - tile.column)},
          place_of);
      product.for_each_pair([&](int offset, const Vector<float, 2>& sums) {
        const int place = params.totals + (channel * channel_bytes) + offset;
        const auto total = shared_load<Vector<float, 2>>(place);
        // Clang would pair the additions, in a form that gfx950 is reported to get wrong.
        shared_store(place, Vector<float, 2>{in_each_lane(total[0] + sums[0]), total[1] + sums[1]});
      });
    }
  }

  COHORT_DEVICE static void store(const Params& params, int first_channel, int split) {
    const int taps = params.taps.divisor();
    COHORT_NO_UNROLL
    for (int item = thread_index(); item < params.conv.channels_from(first_channel) * taps;
         item += threads) {
      const auto [channel, tap] = params.taps.split(item);
      const auto [row, column] = params.filter_columns.split(tap);
      const int line = (column / banded_side * params.filter_rows.divisor()) + row;
      const std::int64_t slice =
          (std::int64_t{first_channel + channel} * params.conv.splits) + split;
      global_store(params.partials + (slice * taps) + tap,
                   shared_load<float>(params.totals + (channel * channel_bytes) +
                                      (line * banded_line_bytes) + (column % banded_side * 4)));
    }
  }
};

}  // namespace cohort::detail
