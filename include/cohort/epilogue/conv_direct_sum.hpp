// Forward and backward-data pack zeros among the weights, to merge groups and to fill the matrix
// instruction. Zero times Inf or NaN is NaN, so those zeros can spoil a sum, but only by making it
// NaN. The kernels therefore recompute each NaN result as a direct convolution.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/conv_geometry.hpp"
#include "cohort/core/fast_divisor.hpp"

namespace cohort::detail {

/// Computes one result directly from global memory, reading only its own group.
class DirectSum {
 public:
  DirectSum() = default;

  DirectSum(const ConvGeometry& conv, bool writes_input) : filter_(conv.filter) {
    const ImageGeometry& source = writes_input ? conv.output : conv.input;
    const ImageGeometry& result = writes_input ? conv.input : conv.output;
    source_ = source.data;
    image_stride_ = source.strides.batch;
    group_strides_ = {source.strides.group, conv.filter_group_stride};
    channel_strides_ = {source.strides.channel, source.filter_stride};
    result_stride_ = result.filter_stride;
    result_channels_ = FastDivisor(result.channels);
    terms_ = source.channels * conv.taps();
    for (int i = 0; i < spatial_axes; ++i) {
      const SlidingAxis& axis = conv.axes[i];
      const int sign = writes_input ? -1 : 1;
      axes_[i] = {.strides = {source.spatial_strides()[i], conv.filter_strides[i]},
                  .size = source.sizes[i],
                  .step = writes_input ? 1 : axis.stride,
                  .shift = -sign * axis.pad,
                  .tap_step = sign * axis.dilation,
                  .centre_tap = axis.pad / axis.dilation,
                  .taps = FastDivisor(axis.filter),
                  .spacing = FastDivisor(writes_input ? axis.stride : 1)};
    }
  }

  /// A term that nearly always exists: the tap that the padding centres, or under a stride of
  /// backward-data, the next one of the pixel's phase.
  [[nodiscard]] COHORT_HOST_DEVICE int likely_term(const int (&pixel)[spatial_axes]) const {
    int term = 0;
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      const Axis& axis = axes_[i];
      const int taps = axis.taps.divisor();
      int tap = axis.centre_tap + axis.spacing.split(pixel[i]).remainder;
      if (tap >= taps) tap = max(tap - axis.spacing.divisor(), 0);
      term = (term * taps) + min(tap, taps - 1);
    }
    return term;
  }

  /// Stops once the sum is NaN, so a tensor full of NaN costs about one term for each result. The
  /// loop is flat because on AMD each level of nesting would take scalar registers.
  template <class T>
  COHORT_DEVICE float at(int image, int channel, const int (&pixel)[spatial_axes],
                         int likely) const {
    const auto [group, place] = result_channels_.split(channel);
    const T* const source =
        static_cast<const T*>(source_) + (image * image_stride_) + (group * group_strides_.source);
    const T* const filter =
        static_cast<const T*>(filter_) + (group * group_strides_.filter) + (place * result_stride_);
    float sum = 0;
    // The first turn, with a negative index, only looks for a NaN in the `likely` term.
    int term = ~likely;
    COHORT_NO_UNROLL
    do {
      const Term found = reread_in_each_lane(*this).find(max(term, ~term), pixel);
      if (found.exists) {
        sum += widen(global_load(source + found.offsets.source)) *
               widen(global_load(filter + found.offsets.filter));
      }
      if (term < 0 && !is_nan(sum)) sum = 0;
      term = max(term + 1, 0);
    } while (term < terms_ && !is_nan(sum));
    return sum;
  }

 private:
  struct Strides {
    std::int64_t source;
    std::int64_t filter;
  };

  /// Result r meets tap t at source (r x step + shift + t x tap_step) / spacing, if that is whole.
  struct Axis {
    Strides strides;
    int size;
    int step;
    int shift;
    int tap_step;
    int centre_tap;
    FastDivisor taps;
    FastDivisor spacing;
  };

  struct Term {
    Strides offsets;
    bool exists;
  };

  /// Terms count the taps fastest, and then the source's channels.
  COHORT_DEVICE Term find(int term, const int (&pixel)[spatial_axes]) const {
    Strides offsets{};
    int misses = 0;
    COHORT_UNROLL
    for (int i = spatial_axes - 1; i >= 0; --i) {
      const Axis& axis = axes_[i];
      const auto [rest, tap] = axis.taps.split(term);
      term = rest;
      const int spread = (pixel[i] * axis.step) + axis.shift + (tap * axis.tap_step);
      const auto [at, between] = axis.spacing.split(max(spread, 0));
      const int inside = min(at, axis.size - 1);
      misses |= min(spread, 0) | between | (at - inside);
      offsets.source += inside * axis.strides.source;
      offsets.filter += tap * axis.strides.filter;
    }
    return {{offsets.source + (term * channel_strides_.source),
             offsets.filter + (term * channel_strides_.filter)},
            misses == 0};
  }

  const void* source_ = nullptr;
  const void* filter_ = nullptr;
  std::int64_t image_stride_ = 0;
  Strides group_strides_{};
  Strides channel_strides_{};
  std::int64_t result_stride_ = 0;
  FastDivisor result_channels_;
  int terms_ = 0;
  Axis axes_[spatial_axes]{};
};

}  // namespace cohort::detail
