// Which images TMA can gather for implicit GEMM, and their maps.
#pragma once

#include <cstdint>

#include "cohort/runtime/tensor_map.hpp"
#include "cohort/tile/view/conv_phases.hpp"

namespace cohort::detail {

/// One phase's view of a source image of a 16-bit type.
class PixelMapping {
 public:
  /// `phase` counts the last axis fastest.
  PixelMapping(const ImageGeometry& image, int batch, const AxisPhases (&axes)[spatial_axes],
               int phase)
      : volume_{image.data} {
    const auto add_axis = [&](int place, int size, std::int64_t stride) {
      volume_.sizes[place + 1] = size;
      // An axis of one pixel may have any stride, but the driver checks it.
      volume_.strides[place] = size == 1 ? chunk_bytes : 2 * stride;
      is_in_range_ &= volume_.strides[place] > 0 && volume_.strides[place] >> 40 == 0;
    };
    add_axis(spatial_axes, batch, image.strides.batch);
    for (int i = spatial_axes - 1; i >= 0; phase /= axes[i--].phases.divisor()) {
      const AxisPhases& axis = axes[i];
      const Phase along = axis.phase(phase % axis.phases.divisor());
      const std::int64_t reach = std::int64_t{along.taps.divisor() - 1} * axis.tap_step;
      const std::int64_t first = along.source_first + min<std::int64_t>(reach, 0);
      const std::int64_t beyond = first +
                                  (std::int64_t{along.count.divisor() - 1} * axis.source_step) -
                                  (image.sizes[i] - 1);
      has_taps_ &= along.has_taps;
      is_in_range_ &= axis.source_step <= longest_step && max(reach, -reach) < 2 * farthest &&
                      min(first, beyond) >= -farthest && max(first, beyond) < farthest;
      add_axis(spatial_axes - 1 - i, image.sizes[i], image.spatial_strides()[i]);
      ranges_[spatial_axes - 1 - i] = {static_cast<int>(first), static_cast<int>(beyond),
                                       axis.source_step};
    }
  }

  [[nodiscard]] bool is_possible() const { return is_in_range_ || !has_taps_; }

  /// For `channels` of each pixel, from `first_channel` on.
  Status encode(TensorMap& map, int first_channel, int channels, int box_pixels) const {
    if (!has_taps_) return {};
    MappedVolume volume = volume_;
    volume.data = static_cast<const std::uint16_t*>(volume.data) + first_channel;
    volume.sizes[0] = channels;
    return encode_pixel_map(map, 2, volume, ranges_, box_pixels);
  }

 private:
  // The limits of TMA's im2col mode for five axes.
  static constexpr int farthest = 16;
  static constexpr int longest_step = 8;

  MappedVolume volume_;
  PixelRange ranges_[spatial_axes]{};
  bool has_taps_ = true;
  bool is_in_range_ = true;
};

}  // namespace cohort::detail
