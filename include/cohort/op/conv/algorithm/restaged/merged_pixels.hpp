// A 1x1 layer whose pixels are unaligned, as one whose merged groups are a few adjacent pixels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "cohort/op/conv/algorithm/algorithm.hpp"

namespace cohort::detail {

/// Rewrites the call, if it is such a layer. The groups all have the one filter.
inline bool merge_pixels(ConvCall& call, int element_bytes) {
  ConvGeometry& conv = call.conv;
  const int chunk_values = chunk_bytes / element_bytes;
  const int merge =
      chunk_values / std::gcd(std::gcd(conv.input.channels, conv.output.channels), chunk_values);
  const int pixels = conv.batch * conv.input.pixels();
  const auto is_plain = [](const SlidingAxis& axis) { return axis == SlidingAxis{1, 1, 1, 0}; };
  const auto is_packed = [&](const ImageGeometry& image) {
    return image.pixel_stride(conv.batch) == image.channels &&
           image.channels <= max_extent / merge &&
           (image.channels == 1 || image.strides.channel == 1) &&
           is_aligned(image.data, chunk_bytes);
  };
  if (conv.groups != 1 || merge == 1 || pixels % merge != 0 ||
      !std::ranges::all_of(conv.axes, is_plain) || conv.input.sizes != conv.output.sizes ||
      !is_packed(conv.input) || !is_packed(conv.output)) {
    return false;
  }
  for (ImageGeometry* image : {&conv.input, &conv.output}) {
    image->sizes = {1, 1, pixels / merge};
    image->strides = {
        .group = image->channels, .channel = 1, .width = std::int64_t{merge} * image->channels};
  }
  conv.batch = 1;
  conv.groups = call.pinned_merge = merge;
  conv.filter_group_stride = 0;
  return true;
}

}  // namespace cohort::detail
