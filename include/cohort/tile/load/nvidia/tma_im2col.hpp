// Implicit GEMM's operands as TMA gathers them. A K step, or a panel of 64 columns,
// must lie within one tap.
#pragma once

#include <cstdint>

#include "cohort/tile/load/nvidia/loaders.hpp"
#include "cohort/tile/view/im2col.hpp"
#include "cohort/tile/view/panel_overlap.hpp"

namespace cohort::detail {

inline constexpr int panel_bytes = panel_channels * step_bytes;

/// An index along (tap, channel), split into a tap of the phase and a channel of the merged groups.
struct TapChannel {
  int taps[spatial_axes];
  int channel;

  template <class Image>
  COHORT_DEVICE static TapChannel of(const Image& image, int index) {
    auto [rest, channel] = image.image->channels.split(index);
    TapChannel found{{}, channel};
    COHORT_UNROLL
    for (int i = spatial_axes - 1; i >= 0; --i) {
      const auto split = i == 0 ? QuotientRemainder{0, rest} : image.phases[i].taps.split(rest);
      rest = split.quotient;
      found.taps[i] = split.remainder;
    }
    return found;
  }
};

/// TMA's im2col offsets are unsigned, so a pixel's base coordinate is that of its lowest tap.
COHORT_HOST_DEVICE int foremost_tap(const AxisPhases& axis, const Phase& phase) {
  return min((phase.taps.divisor() - 1) * axis.tap_step, 0);
}

/// TMA's coordinates of a pixel: channel, width, height, depth and image.
struct PixelCorner {
  int at[map_axes];
};

template <class T>
COHORT_DEVICE PixelCorner corner_of(const MappedPixels<T>& pixels, int pixel) {
  const SpatialIndex split = split_pixel(pixel, pixels.phases);
  PixelCorner corner{{pixels.first_channel, 0, 0, 0, split.rest}};
  COHORT_UNROLL
  for (int i = 0; i < spatial_axes; ++i) {
    corner.at[spatial_axes - i] = (split.at[i] * pixels.axes[i].source_step) +
                                  pixels.phases[i].source_first +
                                  foremost_tap(pixels.axes[i], pixels.phases[i]);
  }
  return corner;
}

template <class T>
COHORT_DEVICE void load_tap(const MappedPixels<T>& pixels, int offset, PixelCorner corner,
                            const TapChannel& tap, TmaArrival arrival) {
  std::uint16_t shift[spatial_axes];
  COHORT_UNROLL
  for (int i = 0; i < spatial_axes; ++i) {
    shift[spatial_axes - 1 - i] = static_cast<std::uint16_t>(
        (tap.taps[i] * pixels.axes[i].tap_step) - foremost_tap(pixels.axes[i], pixels.phases[i]));
  }
  corner.at[0] += tap.channel;
  tma_load_im2col(offset, pixels.map, corner.at, shift, arrival);
}

template <class T, int rows>
class TmaLoader<MappedPixelRows<T>, rows> {
 public:
  COHORT_DEVICE static TmaLoader of(const MappedPixelRows<T>& view) {
    return {view, corner_of(view, view.first_row)};
  }

  COHORT_DEVICE void issue(int k, int offset, TmaArrival arrival) const {
    load_tap(pixels_, offset, corner_, TapChannel::of(pixels_, k), arrival);
  }

 private:
  COHORT_DEVICE TmaLoader(const MappedPixels<T>& pixels, PixelCorner corner)
      : pixels_(pixels), corner_(corner) {}

  MappedPixels<T> pixels_;
  PixelCorner corner_;
};

/// A panel past the view's end repeats the first.
template <class T, int rows>
class TmaLoader<MappedPixelDepths<T>, rows> {
 public:
  COHORT_DEVICE static TmaLoader of(const MappedPixelDepths<T>& view) { return TmaLoader(view); }

  COHORT_DEVICE void issue(int k, int offset, TmaArrival arrival) const {
    const PixelCorner corner = corner_of(pixels_, k);
    COHORT_UNROLL
    for (int i = 0; i < panels; ++i) {
      if (i == 0 || !overlaps_)
        load_tap(pixels_, offset + (i * panel_bytes), corner, taps_[i], arrival);
    }
  }

 private:
  static constexpr int panels = rows / panel_channels;

  COHORT_DEVICE explicit TmaLoader(const MappedPixelDepths<T>& view)
      : pixels_(view), overlaps_(rows == PanelOverlap::panels * panel_channels && view.overlaps) {
    COHORT_UNROLL
    for (int i = 0; i < panels; ++i) {
      const int row = i * panel_channels;
      taps_[i] = TapChannel::of(view, view.first_row + (row < view.rows ? row : 0));
    }
  }

  MappedPixels<T> pixels_;
  bool overlaps_;
  TapChannel taps_[panels];
};

/// A transposed filter is read in panels.
template <class T, int rows>
class TmaLoader<MappedFilter<T>, rows> {
 public:
  COHORT_DEVICE static TmaLoader of(const MappedFilter<T>& view) { return TmaLoader(view); }

  COHORT_DEVICE void issue(int k, int offset, TmaArrival arrival) const {
    if (!view_.transposed)
      return tma_load(offset, view_.map, k, view_.first_row, view_.matrix, arrival);
    const Im2col<T, true>& source = view_.source;
    const TapChannel found = TapChannel::of(source, k);
    int tap = 0;
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      tap = (tap * view_.filter_sizes[i]) + source.phases[i].filter_first +
            (found.taps[i] * source.axes[i].filter_step);
    }
    const int line = (view_.matrix * source.image->channels.divisor()) + found.channel;
    COHORT_UNROLL
    for (int row = 0; row < rows; row += panel_channels) {
      tma_load(offset + (row * step_bytes), view_.map, view_.first_row + row, line, tap, arrival);
    }
  }

 private:
  COHORT_DEVICE explicit TmaLoader(const MappedFilter<T>& view) : view_(view) {}

  MappedFilter<T> view_;
};

}  // namespace cohort::detail
