// The sources of a band of depthwise strips, which a thread keeps in registers.
#pragma once

#include <cstdint>

#include "cohort/tile/view/depthwise.hpp"

namespace cohort::detail {

/// A filter and its stride, on both axes.
struct WindowShape {
  int rows;
  int columns;
  int stride;

  [[nodiscard]] COHORT_HOST_DEVICE constexpr int taps() const { return rows * columns; }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int source_rows(int results) const {
    return ((results - 1) * stride) + rows;
  }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int source_columns() const {
    return ((depthwise_strip - 1) * stride) + columns;
  }

  /// The most strips in a band, and the threads whose windows then fit the registers of an SM,
  /// or leave each of AMD's SIMDs two waves.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int band(bool holds_gradients) const {
    if (rows == 1) return holds_gradients ? 6 : 8;
    if (rows > 3 && holds_gradients) return has_scalar_registers ? 2 : 4;
    return stride > 1 ? 4 : 7;
  }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int unit_threads(bool holds_gradients) const {
    return rows == 1 || (rows * stride <= 3 && !holds_gradients) ? 384 : 256;
  }
};

/// Each source is loaded once for all the results that meet it, and all loads are in flight at
/// once.
template <class T, WindowShape shape, int band>
class StripWindow {
  static constexpr int rows = shape.source_rows(band);
  static constexpr int columns = shape.source_columns();

 public:
  /// For `strips` strips from `at` down. `offset` is that of the thread's word in its image's first
  /// pixel.
  COHORT_DEVICE StripWindow(const DepthwiseConv& conv, int offset, const StripPlace& at,
                            int strips) {
    const auto& [depth, height, width] = conv.axes;
    const int top = (at.band * shape.stride) + height.origin - height.bias;
    const int left = (at.column * shape.stride) + width.origin - width.bias;
    const int bottom = strips == 0 ? 0 : min(height.source_size, top + shape.source_rows(strips));
    offset_ = opaque(offset + (top * conv.source.strides[1]) + (left * conv.source.strides[2]));
    missing_ = {from_here(bits_outside(-top, bottom - top)),
                from_here(bits_outside(-left, width.source_size - left))};
  }

  COHORT_DEVICE void load(const DepthwiseImage& source, int first_image) {
    Buffer(source.image(first_image))
        .load_patch(words_, offset_, source.strides[1], source.strides[2], missing_);
  }

  /// What a tap meets for channel c of result x in the band's strip y.
  COHORT_DEVICE float at(int y, int x, int c, int tap) const {
    return ChannelWord<T>{{words_[(y * shape.stride) + (tap / shape.columns)]
                                 [(x * shape.stride) + (tap % shape.columns)]}}[c];
  }

 private:
  std::uint32_t words_[rows][columns]{};
  int offset_;
  MissingLines missing_{};
};

}  // namespace cohort::detail
