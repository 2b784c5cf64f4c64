// How a caller's image relates to its packed channels-last copy in the workspace.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/device.hpp"
#include "cohort/core/conv_geometry.hpp"
#include "cohort/core/fast_divisor.hpp"

namespace cohort::detail {

/// The copy may have more groups than the image, and more channels in each. Those are zeros.
/// With a fold, a group's channels repeat for each of its taps along the width.
struct RestagedImage {
  void* image;
  Chunk* copy;
  ImageStrides strides;
  int batch;
  int groups;
  int width;
  FastDivisor channels;
  FastDivisor copy_channels;
  FastDivisor copy_sizes[spatial_axes];
  FastDivisor image_pixels;  ///< Of one image of the copy.
  FastDivisor pixel_chunks;
  FastDivisor pixel_tiles;  ///< The transposing kernel's tiles across a pixel.
  int pixels;               ///< Of the whole copy.
  SlidingAxis fold;
  /// The values in one access to the image: a power of two, up to a chunk.
  int unit;

  /// Calls `action` with the unit as a type.
  template <int most, class Action>
  COHORT_DEVICE void with_unit(const Action& action) const {
    if constexpr (most > 1) {
      if (unit < most) return with_unit<most / 2>(action);
    }
    action(std::integral_constant<int, most>{});
  }
};

}  // namespace cohort::detail
