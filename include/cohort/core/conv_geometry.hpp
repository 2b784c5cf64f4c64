// A convolution without its direction, in terms of the forward pass's input and output:
// output[o] meets input[o * stride - pad + f * dilation] through the filter's tap f.
// x is the input, unless the convolution is transposed.
#pragma once

#include <array>
#include <cstdint>

#include "cohort/core/checks.hpp"
#include "cohort/core/image_strides.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

inline constexpr int spatial_axes = 3;

struct SlidingAxis {
  int filter;
  int stride;
  int dilation;
  int pad;

  bool operator==(const SlidingAxis&) const = default;
};

struct ImageGeometry {
  const void* data;
  int channels;  ///< In each group.
  std::array<int, spatial_axes> sizes;
  ImageStrides strides;
  std::int64_t filter_stride;  ///< Of the filter, along this image's channels.

  [[nodiscard]] int pixels() const { return sizes[0] * sizes[1] * sizes[2]; }

  [[nodiscard]] std::array<std::int64_t, spatial_axes> spatial_strides() const {
    return {strides.depth, strides.height, strides.width};
  }

  /// The stride between a batch's pixels if it is the same everywhere, else 0.
  [[nodiscard]] std::int64_t pixel_stride(int batch) const {
    std::int64_t stride = 0;
    std::int64_t passed = 1;
    for (int i = spatial_axes - 1; i >= -1; --i) {
      const int size = i < 0 ? batch : sizes[i];
      const std::int64_t step = i < 0 ? strides.batch : spatial_strides()[i];
      if (size <= 1) continue;
      if (passed == 1) stride = step;
      if (step % passed != 0 || step / passed != stride) return 0;
      passed *= size;
    }
    return stride;
  }

  /// Whether the channels of `merge` adjacent groups are evenly spaced, as if of one group.
  [[nodiscard]] bool is_fused(int merge) const {
    return merge == 1 || channels == 1 || strides.group == channels * strides.channel;
  }

  /// The stride between those evenly spaced channels.
  [[nodiscard]] std::int64_t channel_step() const {
    return channels == 1 ? strides.group : strides.channel;
  }

  /// Whether the merged channels come in aligned, contiguous chunks.
  [[nodiscard]] bool has_chunks(int merge, int element_bytes) const {
    const int segment = is_fused(merge) ? merge * channels : channels;
    const std::int64_t segment_stride = is_fused(merge) ? merge * strides.group : strides.group;
    const std::int64_t all =
        segment | segment_stride | strides.batch | strides.depth | strides.height | strides.width;
    return channel_step() == 1 && all % (chunk_bytes / element_bytes) == 0 &&
           is_aligned(data, chunk_bytes);
  }

  /// Whether each of the groups has its 16-bit channels in aligned pieces of 8 bytes, and the last
  /// starts within 2 GiB of the first.
  [[nodiscard]] bool has_near_groups(int groups) const {
    const std::int64_t all =
        channels | strides.group | strides.batch | strides.depth | strides.height | strides.width;
    return strides.channel == 1 && all % 4 == 0 && is_aligned(data, 8) &&
           strides.group >= channels && strides.group <= max_extent / 2 / groups;
  }

  /// Whether the merged channels of `images` images span less than 2 GiB, for 32-bit offsets.
  template <class T>
  [[nodiscard]] bool is_near(int merge, int images) const {
    std::int64_t span = ((images - 1) * strides.batch) + ((merge - 1) * strides.group) +
                        ((channels - 1) * strides.channel);
    for (int i = 0; i < spatial_axes; ++i) span += (sizes[i] - 1) * spatial_strides()[i];
    return span * static_cast<std::int64_t>(sizeof(T)) <= max_extent;
  }
};

struct ConvGeometry {
  int batch;
  int groups;
  std::array<SlidingAxis, spatial_axes> axes;
  ImageGeometry input;
  ImageGeometry output;
  const void* filter;
  std::int64_t filter_group_stride;
  std::array<std::int64_t, spatial_axes> filter_strides;

  [[nodiscard]] int taps() const { return axes[0].filter * axes[1].filter * axes[2].filter; }

  /// Of a whole tensor. These are doubles, as the products may overflow an integer.
  [[nodiscard]] double values(const ImageGeometry& image) const {
    return static_cast<double>(image.pixels()) * image.channels * groups * batch;
  }
  [[nodiscard]] double weights() const {
    return static_cast<double>(taps()) * input.channels * output.channels * groups;
  }

  /// The most images that `rows` consecutive pixels touch, if each image has `pixels` of them.
  [[nodiscard]] int images_under(int rows, int pixels) const {
    return min(batch, ((rows - 1) / pixels) + 2);
  }
};

}  // namespace cohort::detail
