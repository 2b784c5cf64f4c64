// Implicit GEMM's operands as TMA gathers them. A K step, or a panel of 64 columns,
// must lie within one tap.
#pragma once

#include <cstdint>

#include "cohort/arch/nvidia/copy.hpp"
#include "cohort/tile/view/im2col.hpp"

namespace cohort::detail {

inline constexpr int panel_channels = step_bytes / 2;
inline constexpr int panel_bytes = panel_channels * step_bytes;

/// A phase's tap, and a channel of the set.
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

/// TMA shifts only forwards, so a position stands where its foremost tap does.
COHORT_HOST_DEVICE int foremost_tap(const AxisPhases& axis, const Phase& phase) {
  return min((phase.taps.divisor() - 1) * axis.tap_step, 0);
}

template <class T>
struct MappedPixels : Im2col<T, true> {
  const TensorMap* map;
  int first_channel;  ///< The set's, in the map.

  struct Corner {
    int at[map_axes];
  };

  COHORT_DEVICE Corner corner(int pixel) const {
    const SpatialIndex split = split_pixel(pixel, this->phases);
    Corner corner{{first_channel, 0, 0, 0, split.rest}};
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      corner.at[spatial_axes - i] = (split.at[i] * this->axes[i].source_step) +
                                    this->phases[i].source_first +
                                    foremost_tap(this->axes[i], this->phases[i]);
    }
    return corner;
  }

  COHORT_DEVICE void copy(int offset, Corner corner, const TapChannel& tap,
                          TmaArrival arrival) const {
    std::uint16_t shift[spatial_axes];
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      shift[spatial_axes - 1 - i] = static_cast<std::uint16_t>(
          (tap.taps[i] * this->axes[i].tap_step) - foremost_tap(this->axes[i], this->phases[i]));
    }
    corner.at[0] += tap.channel;
    tma_load_im2col(offset, map, corner.at, shift, arrival);
  }
};

/// As PixelRows.
template <class T>
class TmaIm2colRows {
 public:
  COHORT_DEVICE TmaIm2colRows(const MappedPixels<T>& pixels, int first_row)
      : pixels_(pixels), corner_(pixels.corner(first_row)) {}

  COHORT_DEVICE void issue(int k, int offset, TmaArrival arrival) const {
    pixels_.copy(offset, corner_, TapChannel::of(pixels_, k), arrival);
  }

 private:
  MappedPixels<T> pixels_;
  typename MappedPixels<T>::Corner corner_;
};

/// As PixelDepths. A panel past the end repeats the first.
template <class T, int rows>
class TmaIm2colDepths {
 public:
  COHORT_DEVICE TmaIm2colDepths(const MappedPixels<T>& pixels, int first_row, int live_rows)
      : pixels_(pixels) {
    COHORT_UNROLL
    for (int i = 0; i < panels; ++i) {
      const int row = i * panel_channels;
      taps_[i] = TapChannel::of(pixels, first_row + (row < live_rows ? row : 0));
    }
  }

  COHORT_DEVICE void issue(int k, int offset, TmaArrival arrival) const {
    const auto corner = pixels_.corner(k);
    COHORT_UNROLL
    for (int i = 0; i < panels; ++i)
      pixels_.copy(offset + (i * panel_bytes), corner, taps_[i], arrival);
  }

 private:
  static constexpr int panels = rows / panel_channels;

  MappedPixels<T> pixels_;
  TapChannel taps_[panels];
};

/// The weights of forward and backward-data. A `transposed` map is of the caller's filter, as
/// result channels, source channels over all groups, and taps. It is read in panels.
template <class T, int rows>
struct TmaFilter {
  Im2col<T, true> source;
  const TensorMap* map;
  const int* filter_sizes;
  int first_row;
  int matrix;  ///< If transposed, the group.
  bool transposed;

  COHORT_DEVICE void issue(int k, int offset, TmaArrival arrival) const {
    if (!transposed) return tma_load(offset, map, k, first_row, matrix, arrival);
    const TapChannel found = TapChannel::of(source, k);
    int tap = 0;
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      tap = (tap * filter_sizes[i]) + source.phases[i].filter_first +
            (found.taps[i] * source.axes[i].filter_step);
    }
    const int line = (matrix * source.image->channels.divisor()) + found.channel;
    COHORT_UNROLL
    for (int row = 0; row < rows; row += panel_channels) {
      tma_load(offset + (row * step_bytes), map, first_row + row, line, tap, arrival);
    }
  }
};

}  // namespace cohort::detail
