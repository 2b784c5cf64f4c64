#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/position.hpp"
#include "cohort/tile/load/planes.hpp"
#include "cohort/tile/mma/banded.hpp"

namespace cohort::detail {

/// Forward, and with a mirrored filter backward-data. A block stays on its channels, whose filters
/// are the bands. A tile's lines are counted by row, by place along the row, and by image. Their
/// fp32 sums take the place of their channel's patch.
template <Target on, class T, bool is_channels_last, class Epilogue>
struct BandedData {
  struct Params {
    BandedConv conv;
    BandedImage filter;
    FastDivisor row_lines;
    Epilogue epilogue;
  };

  static constexpr Target target = on;
  static constexpr int threads = banded_threads;
  static constexpr int blocks_per_unit = banded_blocks_per_unit;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const auto [split, block] = params.conv.channel_blocks.split(block_index());
    const int first_channel = block * 2 * params.conv.pairs.divisor();
    clear_bands(params.conv);
    const Params& again = reread(params);
    load_planes_by_pixels(again.conv, again.filter, again.conv.bands, first_channel, {0, 0, 0, 1});
    COHORT_NO_UNROLL
    for (int index = split; index < params.conv.tiles; index += params.conv.splits) {
      const BandedTile tile = reread(params).conv.tile(index);
      load_patch<is_channels_last>(reread(params).conv, first_channel, tile);
      block_barrier();
      multiply(reread(params), first_channel, tile);
      block_barrier();
      store(reread(params), first_channel, tile);
      block_barrier();
    }
  }

 private:
  struct Line {
    int image;
    int row;
    int column;
  };

  COHORT_DEVICE static Line line_at(const Params& params, int line) {
    const auto [rest, row] = params.conv.tile_rows.split(line);
    const auto [image, along] = params.row_lines.split(rest);
    return {image, row, along * banded_side};
  }

  COHORT_DEVICE static int line_count(const Params& params, const BandedTile& tile) {
    return tile.images * params.conv.tile_rows.divisor() * params.row_lines.divisor();
  }

  COHORT_DEVICE static void multiply(const Params& params, int first_channel,
                                     const BandedTile& tile) {
    const BandedConv& conv = params.conv;
    const auto place_of = [&](int line) {
      const Line at = line_at(params, min(line, line_count(params, tile) - 1));
      return (((at.image * conv.patch.rows.divisor()) + at.row) * conv.patch.row_pitch) +
             (2 * at.column);
    };
    COHORT_NO_UNROLL
    for (int channel = wave_index(); channel < conv.channels_from(first_channel);
         channel += threads / wave_size(on)) {
      const int patch = conv.plane(conv.patch, channel);
      const BandedProduct<on, T, most_banded_atoms> product(
          conv,
          {patch, conv.plane(conv.bands, channel), 1, params.filter.height, params.filter.width},
          place_of);
      wave_barrier();
      product.for_each_pair(
          [&](int offset, const Vector<float, 2>& sums) { shared_store(patch + offset, sums); });
    }
  }

  /// A thread takes two channels of four pixels, or in planes all channels of one.
  COHORT_DEVICE static void store(const Params& params, int first_channel, const BandedTile& tile) {
    constexpr int pixels = is_channels_last ? 4 : 1;
    constexpr int line_items = banded_side / pixels;
    const BandedConv& conv = params.conv;
    const BandedImage& result = conv.result;
    const int channels = conv.channels_from(first_channel);
    const auto [first_item, pair] =
        is_channels_last ? conv.pairs.split(thread_index()) : QuotientRemainder{thread_index(), 0};
    if (2 * pair >= channels) return;
    auto* const start = const_cast<std::byte*>(result.start(tile.image, first_channel));
    COHORT_NO_UNROLL
    for (int item = first_item; item < line_count(params, tile) * line_items;
         item += is_channels_last ? conv.pairs.divide(threads) : threads) {
      const Line line = line_at(params, item / line_items);
      const int y = tile.row + line.row;
      const int x = tile.column + line.column + (item % line_items * pixels);
      const int count = y < result.height ? result.width - x : 0;
      std::byte* address = start + (result.offset(line.image, y, x) + (4 * pair));
      const auto finished = [&](float sum, int channel, int pixel, const std::byte* at) {
        return params.epilogue(sum, ConvPosition{tile.image + line.image, first_channel + channel,
                                                 0, y, x + pixel, (at - result.start(0, 0)) / 2});
      };
      const auto sums_of = [&](int channel) {
        return shared_load<Vector<float, pixels>>(conv.plane(conv.patch, channel) +
                                                  (item * pixels * 4));
      };
      if constexpr (is_channels_last) {
        const auto even = sums_of(2 * pair);
        const auto odd = sums_of((2 * pair) + 1);
        COHORT_UNROLL
        for (int i = 0; i < pixels; ++i, address += result.column_stride) {
          if (i >= count) continue;
          global_store(reinterpret_cast<Vector<T, 2>*>(address),
                       narrow_pair<T>(finished(even[i], 2 * pair, i, address),
                                      finished(odd[i], (2 * pair) + 1, i, address + 2)));
        }
      } else if (count > 0) {
        COHORT_NO_UNROLL
        for (int channel = 0; channel < channels; ++channel, address += result.channel_stride) {
          global_store(reinterpret_cast<T*>(address),
                       narrow<T>(finished(sums_of(channel)[0], channel, 0, address)));
        }
      }
    }
  }
};

}  // namespace cohort::detail
