// Forward and backward-data pack zeros among the weights, to merge groups and to fill the matrix
// instruction. Zero times Inf or NaN is NaN, so those zeros can spoil a sum, but only by making it
// NaN. The kernels therefore redo each NaN sum by the definition.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/conv_geometry.hpp"
#include "cohort/core/fast_divisor.hpp"

namespace cohort::detail {

/// Single results, from global memory and their own group alone.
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
    source_channels_ = source.channels;
    for (int i = 0; i < spatial_axes; ++i) {
      const SlidingAxis& axis = conv.axes[i];
      const int sign = writes_input ? -1 : 1;
      axes_[i] = {.strides = {source.spatial_strides()[i], conv.filter_strides[i]},
                  .size = source.sizes[i],
                  .taps = axis.filter,
                  .step = writes_input ? 1 : axis.stride,
                  .shift = -sign * axis.pad,
                  .tap_step = sign * axis.dilation,
                  .spacing = FastDivisor(writes_input ? axis.stride : 1)};
    }
  }

  /// Stops once the sum is NaN, so a tensor full of NaN costs one term for each result.
  template <class T>
  COHORT_DEVICE float at(int image, int channel, const int (&pixel)[spatial_axes]) const {
    const auto [group, place] = result_channels_.split(channel);
    return add_terms<0>(
        0,
        static_cast<const T*>(source_) + (image * image_stride_) + (group * group_strides_.source),
        static_cast<const T*>(filter_) + (group * group_strides_.filter) + (place * result_stride_),
        pixel);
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
    int taps;
    int step;
    int shift;
    int tap_step;
    FastDivisor spacing;
  };

  template <int axis, class T>
  COHORT_DEVICE float add_terms(float sum, const T* source, const T* filter,
                                const int (&pixel)[spatial_axes]) const {
    const int count = axis == spatial_axes ? source_channels_ : axes_[axis % spatial_axes].taps;
    COHORT_NO_UNROLL
    for (int i = 0; i < count && !is_nan(sum); ++i) {
      if constexpr (axis == spatial_axes) {
        const Strides& strides = reread(channel_strides_);
        sum += widen(global_load(source + (i * strides.source))) *
               widen(global_load(filter + (i * strides.filter)));
      } else {
        const Axis& along = reread(axes_[axis]);
        const int spread = (pixel[axis] * along.step) + along.shift + (i * along.tap_step);
        const auto [at, between] = along.spacing.split(max(spread, 0));
        if (spread < 0 || between != 0 || at >= along.size) continue;
        sum = add_terms<axis + 1>(sum, source + (at * along.strides.source),
                                  filter + (i * along.strides.filter), pixel);
      }
    }
    return sum;
  }

  const void* source_ = nullptr;
  const void* filter_ = nullptr;
  std::int64_t image_stride_ = 0;
  Strides group_strides_{};
  Strides channel_strides_{};
  std::int64_t result_stride_ = 0;
  FastDivisor result_channels_;
  int source_channels_ = 0;
  Axis axes_[spatial_axes]{};
};

}  // namespace cohort::detail
