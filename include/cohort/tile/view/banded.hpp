// A depthwise convolution as products with banded (Toeplitz) matrices. Along a row, 16 results are
// the row's values times a matrix whose column n holds the taps from depth n on. A block has a few
// channels in shared memory, each as a plane, and a wave multiplies one channel at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/arch/buffer.hpp"
#include "cohort/core/fast_divisor.hpp"

namespace cohort::detail {

/// A line is this many adjacent results, and an atom has as many lines.
inline constexpr int banded_side = 16;
inline constexpr int most_banded_atoms = 4;
inline constexpr int banded_lines = banded_side * most_banded_atoms;
inline constexpr int banded_line_bytes = banded_side * 4;
inline constexpr int banded_threads = 256;
inline constexpr int banded_blocks_per_unit = 3;

/// An image or a filter of 16-bit values. Offsets and strides are in bytes.
struct BandedImage {
  const void* data;
  std::int64_t batch_stride;
  std::int64_t channel_stride;
  int origin;  ///< Of pixel (0, 0). A mirrored filter's is its last tap.
  int row_stride;
  int column_stride;
  int height;
  int width;

  COHORT_DEVICE const std::byte* start(int image, int channel) const {
    return static_cast<const std::byte*>(data) + (image * batch_stride) +
           (channel * channel_stride);
  }

  /// From `start`, to which the pixel is near.
  COHORT_DEVICE int offset(int image, int row, int column) const {
    return origin + (image * static_cast<int>(batch_stride)) + (row * row_stride) +
           (column * column_stride);
  }
};

/// A window of an image in shared memory, with a plane for each channel.
struct SharedPlanes {
  int first;
  int pitch;  ///< An odd number of chunks, as is a patch's row pitch, so that they spread over
              ///< banks.
  int row_pitch;
  FastDivisor rows;  ///< Of one image.
  FastDivisor columns;
  FastDivisor chunks;
};

struct BandedTile {
  int image;
  int row;
  int column;
  int images;  ///< That exist.
};

struct BandedConv {
  BandedImage source;
  BandedImage result;
  SharedPlanes patch;
  /// The filter, or in backward-weight dy. Zeros lie before each row and after it.
  SharedPlanes bands;
  int bands_end;
  int steps;  ///< Of the matrix instruction, along a row of `bands`.
  int top_pad;
  int left_pad;
  int batch;
  int channels;
  FastDivisor pairs;  ///< Of the channels that a block takes.
  FastDivisor channel_blocks;
  int splits;  ///< The blocks that take turns at one channel block's tiles.
  int tiles;
  int tile_images;
  FastDivisor tile_rows;
  int tile_columns;
  FastDivisor row_tiles;
  FastDivisor column_tiles;

  COHORT_DEVICE BandedTile tile(int index) const {
    const auto [rest, column] = column_tiles.split(index);
    const auto [image, row] = row_tiles.split(rest);
    return {image * tile_images, row * tile_rows.divisor(), column * tile_columns,
            min(tile_images, batch - (image * tile_images))};
  }

  COHORT_DEVICE int channels_from(int first) const {
    return min(2 * pairs.divisor(), channels - first);
  }

  /// Even channels come first, so that lanes with adjacent pairs use adjacent planes.
  COHORT_DEVICE int plane(const SharedPlanes& planes, int channel) const {
    return planes.first + (((channel >> 1) + ((channel & 1) * pairs.divisor())) * planes.pitch);
  }
};

/// The bytes of zeros before a plane of `bands`, for the taps of a line's last columns.
inline constexpr int band_margin = 2 * banded_side;

}  // namespace cohort::detail
