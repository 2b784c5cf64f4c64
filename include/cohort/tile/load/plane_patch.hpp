// A depthwise convolution on 16-bit planes, with nothing staged. A thread takes one word of a row,
// which is two results, and a band of rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/arch/buffer.hpp"
#include "cohort/core/fast_divisor.hpp"
#include "cohort/tile/packed.hpp"

namespace cohort::detail {

inline constexpr int direct_threads = 128;

/// A square filter with half its width as padding.
struct SquareFilter {
  int size;
  int stride;

  [[nodiscard]] COHORT_HOST_DEVICE constexpr int taps() const { return size * size; }
  /// The most results down a band. All of their sources are in flight at once.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int band() const {
    return size * stride <= 3 ? 16 : 8;
  }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int source_rows(int rows) const {
    return ((rows - 1) * stride) + size;
  }
  /// The words of a source row that lie left of the thread's own, and all that it meets.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int words_before() const {
    return ceil_div(size / 2, 2);
  }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int words() const {
    return words_before() + ((stride + (size / 2)) / 2) + 1;
  }
  /// As many as the registers of sm_90 hold. AMD's units have more.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int blocks_per_unit(bool holds_gradients) const {
    const int with_gradients = size == 1 ? 7 : (size == 7 ? 2 : (size * stride <= 6 ? 4 : 3));
    return with_gradients + (holds_gradients ? 0 : 1);
  }
};

/// Strides are in bytes.
struct PlaneStack {
  const void* data;
  std::int64_t batch_stride;
  int channel_stride;
  int row_stride;
  int rows;
  int words;  ///< Of a row.

  COHORT_DEVICE std::byte* start(int image, int channel) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) + (image * batch_stride) +
           (std::int64_t{channel} * channel_stride);
  }
};

struct DirectConv {
  PlaneStack source;
  PlaneStack result;
  int pad_above;
  int band_rows;
  FastDivisor row_words;
  /// A plane's places, each a word and a band, are cut into pieces of `lanes`. A block takes one
  /// piece of several channels.
  int places;
  FastDivisor lanes;
  FastDivisor pieces;
  int channels;
  int block_channels;
  FastDivisor channel_blocks;
  int batch;
  int block_images;
};

/// What a thread does.
struct DirectJob {
  int first_channel;  ///< Of the block.
  int slot;
  int piece;
  int image_set;
  int word;
  int top;
  int rows;  ///< 0 if it has no work.

  COHORT_DEVICE explicit DirectJob(const DirectConv& conv) {
    const auto in_plane = conv.pieces.split(block_index());
    const auto in_batch = conv.channel_blocks.split(in_plane.quotient);
    const auto in_block = conv.lanes.split(thread_index());
    first_channel = in_batch.remainder * conv.block_channels;
    slot = in_block.quotient;
    piece = in_plane.remainder;
    image_set = in_batch.quotient;
    const int place = (piece * conv.lanes.divisor()) + in_block.remainder;
    const auto in_band = conv.row_words.split(place);
    word = in_band.remainder;
    top = in_band.quotient * conv.band_rows;
    const bool exists =
        slot < conv.block_channels && first_channel + slot < conv.channels && place < conv.places;
    rows = exists ? min(conv.band_rows, conv.result.rows - top) : 0;
  }

  COHORT_DEVICE int first_image(const DirectConv& conv) const {
    return image_set * conv.block_images;
  }
  COHORT_DEVICE int end_image(const DirectConv& conv) const {
    return first_image(conv) + min(conv.block_images, conv.batch - first_image(conv));
  }
  /// Of its first result, from the start of the block's channels.
  COHORT_DEVICE int result_offset(const DirectConv& conv) const {
    return (slot * conv.result.channel_stride) + (top * conv.result.row_stride) + (4 * word);
  }
};

/// The sources of a thread's band, in registers.
template <class T, SquareFilter filter>
class PlanePatch {
  static constexpr int rows = filter.source_rows(filter.band());
  static constexpr int words = filter.words();

 public:
  COHORT_DEVICE PlanePatch(const DirectConv& conv, const DirectJob& job) {
    const PlaneStack& source = conv.source;
    const int top = (job.top * filter.stride) - conv.pad_above;
    const int left = (job.word * filter.stride) - filter.words_before();
    offset_ = (job.slot * source.channel_stride) + (top * source.row_stride) + (4 * left);
    missing_ = {bits_outside(-top, min(source.rows - top, filter.source_rows(job.rows))),
                bits_outside(-left, source.words - left)};
  }

  COHORT_DEVICE void load(const Buffer& buffer, int row_stride) {
    buffer.load_patch(words_, offset_, row_stride, 4, missing_);
  }

  /// What the tap meets for result `x`, of two, in row `y` of the band.
  COHORT_DEVICE float at(int y, int x, int tap) const {
    const int column =
        (2 * filter.words_before()) - (filter.size / 2) + (x * filter.stride) + (tap % filter.size);
    return Packed<T, 2>{
        {words_[(y * filter.stride) + (tap / filter.size)][column / 2]}}[column % 2];
  }

 private:
  std::uint32_t words_[rows][words]{};
  int offset_;
  MissingLines missing_{};
};

}  // namespace cohort::detail
