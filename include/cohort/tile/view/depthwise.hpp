// A depthwise convolution on channels-last images. A thread takes one 32-bit word of each pixel,
// which is one or two channels, and a strip of results along a row.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/arch/buffer.hpp"
#include "cohort/tile/packed.hpp"
#include "cohort/tile/view/tap_axis.hpp"

namespace cohort::detail {

/// The sides of most models' images are multiples of 7.
inline constexpr int depthwise_strip = 7;
inline constexpr int depthwise_run = 9;

template <class T>
using ChannelWord = Packed<T, 4 / sizeof(T)>;

/// Strides are in bytes.
struct DepthwiseImage {
  const void* data;
  std::int64_t batch_stride;
  int strides[spatial_axes];

  COHORT_DEVICE const std::byte* image(int index) const {
    return static_cast<const std::byte*>(data) + (index * batch_stride);
  }
};

/// Where a strip starts among the results.
struct StripPlace {
  int image;
  int depth;
  int band;  ///< Of rows.
  int column;
};

struct DepthwiseConv {
  TapAxis axes[spatial_axes];
  DepthwiseImage source;
  DepthwiseImage result;
  int words;          ///< Of a pixel.
  FastDivisor lanes;  ///< The words that a block takes.
  FastDivisor word_blocks;
  /// With a dilation, or backwards with a stride, a strip's results are this far apart, and as many
  /// strips interleave.
  FastDivisor result_step;
  FastDivisor interleaved;
  FastDivisor tap_step;
  /// Items are counted by band, strip, depth and image. Those that a block has at once then lie one
  /// above the other, and share their sources in the L1.
  FastDivisor bands;
  FastDivisor strips;
  FastDivisor depths;
  int items;
  int block_items;
  bool swaps_batch = false;  ///< The rows of the one image are the caller's flat images.

  COHORT_DEVICE StripPlace place(int item) const {
    const auto [line, band] = bands.split(item);
    const auto [slice, strip] = strips.split(line);
    const auto [image, depth] = depths.split(slice);
    const auto [stretch, phase] = interleaved.split(strip);
    return {image, depth, band, (stretch * depthwise_strip * result_step.divisor()) + phase};
  }

  /// At most a strip's length.
  COHORT_DEVICE int results_from(int column) const {
    const int step = result_step.divisor();
    return min(result_step.divide(max(axes[2].result_size - column + step - 1, 0)),
               depthwise_strip);
  }

  /// A bit for each of `count` sources from `column` on that lies in the padding.
  template <int count>
  COHORT_DEVICE std::uint32_t missing_sources(int column) const {
    std::uint32_t missing = 0;
    COHORT_UNROLL
    for (int j = 0; j < count; ++j)
      missing |= axes[2].has_source(column + (j * axes[2].source_step)) ? 0U : 1U << j;
    return missing;
  }
};

}  // namespace cohort::detail
