// An image as the matrix of its pixels by their (tap, channel), which is never stored.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/tile/view/conv_phases.hpp"
#include "cohort/tile/view/matrix.hpp"

namespace cohort::detail {

/// An image whose groups are merged: a set is `merge` adjacent groups that share one GEMM.
struct MergedImage {
  std::int64_t batch_stride;
  std::int64_t set_stride;
  std::int64_t segment_stride;
  std::int64_t channel_stride;
  std::int64_t strides[spatial_axes];
  int sizes[spatial_axes];
  FastDivisor channels;          ///< Of a set.
  FastDivisor segment_channels;  ///< Those that are evenly spaced: a set's, or a group's.

  static MergedImage of(const ImageGeometry& image, int merge) {
    const ImageStrides& strides = image.strides;
    return {strides.batch,
            merge * strides.group,
            strides.group,
            image.channel_step(),
            {strides.depth, strides.height, strides.width},
            {image.sizes[0], image.sizes[1], image.sizes[2]},
            FastDivisor(merge * image.channels),
            FastDivisor((image.is_fused(merge) ? merge : 1) * image.channels)};
  }

  COHORT_DEVICE std::int64_t channel_offset(int channel) const {
    const auto [segment, place] = segment_channels.split(channel);
    return (segment * segment_stride) + (place * channel_stride);
  }

  COHORT_DEVICE bool has_adjacent_pixels() const { return strides[2] < channel_stride; }
};

/// A flat index split into depth, height and width. `rest` is the quotient that remains.
struct SpatialIndex {
  int at[spatial_axes];
  int rest;
};

COHORT_DEVICE SpatialIndex split_pixel(int index, const Phase (&phases)[spatial_axes]) {
  SpatialIndex split{{}, index};
  COHORT_UNROLL
  for (int i = spatial_axes - 1; i >= 0; --i) {
    const auto [rest, at] = phases[i].count.split(split.rest);
    split.at[i] = at;
    split.rest = rest;
  }
  return split;
}

/// A pixel's place in the source, or what a tap adds to it.
struct Displacement {
  std::int64_t offset;
  int at[spatial_axes];
  bool exists;
};

/// With `is_fused`, a set's channels are known to be contiguous.
template <class T, bool is_fused>
struct Im2col {
  const T* data;  ///< Of the set.
  const MergedImage* image;
  const AxisPhases* axes;
  Phase phases[spatial_axes];

  COHORT_DEVICE int image_of(int pixel) const { return split_pixel(pixel, phases).rest; }
  COHORT_DEVICE const T* start_of(int index) const { return data + (index * image->batch_stride); }

  COHORT_DEVICE Displacement pixel(int index, int first_image, bool exists) const {
    const SpatialIndex split = split_pixel(index, phases);
    Displacement result{(split.rest - first_image) * image->batch_stride, {}, exists};
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      result.at[i] = (split.at[i] * axes[i].source_step) + phases[i].source_first;
      result.offset += result.at[i] * image->strides[i];
    }
    return result;
  }

  /// With `in_two_loads`, the image's constants do not all take scalar registers at once.
  template <bool in_two_loads = false>
  COHORT_DEVICE Displacement tap(int index, bool exists) const {
    auto [rest, channel] = image->channels.split(index);
    Displacement result{channel, {}, exists};
    if constexpr (!is_fused) {
      result.offset = (in_two_loads ? reread(*image) : *image).channel_offset(channel);
    }
    COHORT_UNROLL
    for (int i = spatial_axes - 1; i >= 0; --i) {
      const auto split = i == 0 ? QuotientRemainder{0, rest} : phases[i].taps.split(rest);
      rest = split.quotient;
      result.at[i] = split.remainder * axes[i].tap_step;
      result.offset += result.at[i] * image->strides[i];
    }
    return result;
  }

  COHORT_DEVICE Location locate(const Displacement& row, const Displacement& depth) const {
    bool exists = depth.exists;
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      const unsigned at = static_cast<unsigned>(row.at[i]) + static_cast<unsigned>(depth.at[i]);
      exists &= at < static_cast<unsigned>(image->sizes[i]);
    }
    return {row.offset + depth.offset, exists};
  }
};

// In both views, a row past the end repeats the first. Its results are never stored.

/// Rows are pixels, and K runs over taps and channels.
template <class T, bool is_fused, Major major_index>
struct PixelRows : Im2col<T, is_fused> {
  using Element = T;
  static constexpr Major major = major_index;

  int first_row;
  int rows;
  int depths;
  /// Of the first row's image. Kept, so that the main loop needs none of the pixels' divisors.
  const T* start;

  COHORT_DEVICE const T* origin(int /*k*/) const { return start; }

  COHORT_DEVICE Displacement row(int i) const {
    return this->pixel(first_row + (i < rows ? i : 0), this->image_of(first_row), true);
  }

  COHORT_DEVICE Displacement depth(int k, int j) const {
    constexpr bool is_crowded = has_scalar_registers && major != Major::any;
    return this->template tap<is_crowded>(min(k + j, depths - 1), k + j < depths);
  }

  COHORT_DEVICE bool rows_adjacent() const { return this->image->has_adjacent_pixels(); }
};

/// Rows are taps and channels, and K runs over pixels.
template <class T, bool is_fused, Major major_index>
struct PixelDepths : Im2col<T, is_fused> {
  using Element = T;
  static constexpr Major major = major_index;

  int first_row;
  int rows;
  int depths;

  COHORT_DEVICE const T* origin(int k) const { return this->start_of(this->image_of(k)); }

  COHORT_DEVICE Displacement row(int i) const {
    return this->tap(first_row + (i < rows ? i : 0), true);
  }

  COHORT_DEVICE Displacement depth(int k, int j) const {
    return this->pixel(min(k + j, depths - 1), this->image_of(k), k + j < depths);
  }

  COHORT_DEVICE bool rows_adjacent() const { return !this->image->has_adjacent_pixels(); }
};

// The same operands with a tensor map, for TMA's im2col mode.

template <class T>
struct MappedPixels : Im2col<T, true> {
  const TensorMap* map;
  int first_channel;  ///< Of the set, in the map.
};

template <class T>
struct MappedPixelRows : MappedPixels<T> {
  int first_row;
};

template <class T>
struct MappedPixelDepths : MappedPixels<T> {
  int first_row;
  int rows;
  bool overlaps;  ///< The map's box is the first panel, and long enough for the others.
};

/// The weights that go with MappedPixelRows. A `transposed` map is of the caller's own filter: its
/// axes are result channels, source channels over all groups, and taps.
template <class T>
struct MappedFilter {
  Im2col<T, true> source;
  const TensorMap* map;
  const int* filter_sizes;
  int first_row;
  int matrix;  ///< If transposed, the group.
  bool transposed;
};

}  // namespace cohort::detail
