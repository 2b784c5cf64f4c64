// Brings a window of an image into shared memory, as a plane for each channel.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/vector.hpp"
#include "cohort/tile/view/banded.hpp"

namespace cohort::detail {

/// For any strides. A thread takes a pixel of each channel. What lies outside the image is zero.
COHORT_DEVICE void load_planes_by_pixels(const BandedConv& conv, const BandedImage& image,
                                         const SharedPlanes& planes, int first_channel,
                                         const BandedTile& window) {
  constexpr int in_flight = 8;
  const Buffer buffer(image.start(window.image, first_channel));
  const int last = conv.channels_from(first_channel) - 1;
  const int count = window.images * planes.rows.divisor() * planes.columns.divisor();
  COHORT_NO_UNROLL
  for (int item = thread_index(); item < count; item += banded_threads) {
    const auto [line, column] = planes.columns.split(item);
    const auto [index, row] = planes.rows.split(line);
    const int y = window.row + row;
    const int x = window.column + column;
    const bool exists = (y | x | (image.height - 1 - y) | (image.width - 1 - x)) >= 0;
    const int offset = image.offset(index, y, x);
    const int place = (line * planes.row_pitch) + (2 * column);
    COHORT_NO_UNROLL
    for (int first = 0; first <= last; first += in_flight) {
      // Moving the last channel again needs no branch, so all loads are in flight together.
      std::uint32_t values[in_flight];
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        values[i] = buffer.load_bits<2>(
            offset + (min(first + i, last) * static_cast<int>(image.channel_stride)), exists);
      }
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        shared_store(conv.plane(planes, min(first + i, last)) + place,
                     static_cast<std::uint16_t>(values[i]));
      }
    }
  }
}

/// For channels last. A thread takes two channels of eight pixels, and turns them in registers.
COHORT_DEVICE void load_planes_by_pairs(const BandedConv& conv, const BandedImage& image,
                                        const SharedPlanes& planes, int first_channel,
                                        const BandedTile& window) {
  constexpr int pixels = 8;
  const Buffer buffer(image.start(window.image, first_channel));
  const auto [first_item, pair] = conv.pairs.split(thread_index());
  if (2 * pair >= conv.channels_from(first_channel)) return;
  const int count = window.images * planes.rows.divisor() * planes.chunks.divisor();
  COHORT_NO_UNROLL
  for (int item = first_item; item < count; item += conv.pairs.divide(banded_threads)) {
    const auto [line, chunk] = planes.chunks.split(item);
    const auto [index, row] = planes.rows.split(line);
    const int y = window.row + row;
    const int x = window.column + (pixels * chunk);
    const auto from = [](int pixel) { return ~0U << min(max(pixel, 0), pixels); };
    const bool has_row = (y | (image.height - 1 - y)) >= 0;
    std::uint32_t words[pixels]{};
    buffer.load_row(words, image.offset(index, y, x) + (4 * pair), image.column_stride,
                    ~from(-x) | from(has_row ? image.width - x : 0));
    Chunk even;
    Chunk odd;
    COHORT_UNROLL
    for (int i = 0; i < pixels / 2; ++i) {
      even[i] = (words[2 * i] & 0xffffU) | (words[(2 * i) + 1] << 16U);
      odd[i] = (words[2 * i] >> 16U) | (words[(2 * i) + 1] & 0xffff0000U);
    }
    const int place = (line * planes.row_pitch) + (chunk * chunk_bytes);
    shared_store(conv.plane(planes, 2 * pair) + place, even);
    shared_store(conv.plane(planes, (2 * pair) + 1) + place, odd);
  }
}

template <bool is_channels_last>
COHORT_DEVICE void load_planes(const BandedConv& conv, const BandedImage& image,
                               const SharedPlanes& planes, int first_channel,
                               const BandedTile& window) {
  if constexpr (is_channels_last) {
    load_planes_by_pairs(conv, image, planes, first_channel, window);
  } else {
    load_planes_by_pixels(conv, image, planes, first_channel, window);
  }
}

/// The source under a tile of results.
template <bool is_channels_last>
COHORT_DEVICE void load_patch(const BandedConv& conv, int first_channel, const BandedTile& tile) {
  load_planes<is_channels_last>(
      conv, conv.source, conv.patch, first_channel,
      {tile.image, tile.row - conv.top_pad, tile.column - conv.left_pad, tile.images});
}

/// Zeroes `bands` with their margins, and what follows them up to `bands_end`.
COHORT_DEVICE void clear_bands(const BandedConv& conv) {
  COHORT_NO_UNROLL
  for (int place = conv.bands.first - band_margin + (thread_index() * chunk_bytes);
       place < conv.bands_end; place += banded_threads * chunk_bytes) {
    shared_store(place, Chunk{});
  }
  block_barrier();
}

}  // namespace cohort::detail
