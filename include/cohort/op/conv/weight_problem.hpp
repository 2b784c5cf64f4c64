// Backward-weight as an implicit GEMM: small channels x pixels x (taps, large channels), for each
// set of merged groups. The sums stay partial, and AddGradient keeps the diagonal blocks.
#pragma once

#include <type_traits>

#include "cohort/kernel/tiled.hpp"
#include "cohort/op/conv/im2col.hpp"

#if COHORT_NVIDIA
#include "cohort/op/conv/pixel_boxes.hpp"
#endif

namespace cohort::detail {

struct WeightConv {
  /// Of the small image as a matrix of pixels by all channels, where it is one.
  TensorMap small_map;
  std::int64_t pixel_stride;
  const void* small_data;
  const void* large_data;
  MergedImage small;
  MergedImage large;
  AxisPhases small_axes[spatial_axes];  ///< One tap that goes nowhere.
  AxisPhases large_axes[spatial_axes];
  FastDivisor column_tiles;
  FastDivisor row_tiles;
  int columns;
  int pixels;
#if COHORT_NVIDIA
  bool is_mapped;  ///< The copy engine gathers the large image.
  TensorMap large_map;
#endif
};

template <class T, bool is_fused, Major major>
class WeightConvProblem {
  using Gathered = PixelDepths<T, is_fused, major>;

 public:
  using Params = WeightConv;
  using A = std::conditional_t<is_fused, BoxView<T, major>, Gathered>;
  using B = Gathered;
  using Output = Extents;

  COHORT_DEVICE WeightConvProblem(const Params& params, TileShape shape)
      : conv_(&params), shape_(shape) {}

  COHORT_DEVICE bool find(int tile) {
    conv_ = &reread(*conv_);
    const auto [rest, row_tile] = conv_->row_tiles.split(tile);
    const auto [set, column_tile] = conv_->column_tiles.split(rest);
    set_ = set;
    first_row_ = in_each_lane(row_tile * shape_.m);
    first_column_ = in_each_lane(column_tile * shape_.n);
    return true;
  }

  COHORT_DEVICE int depth() const { return conv_->pixels; }

  COHORT_DEVICE A a() const {
    if constexpr (is_fused) {
      const int channel = (set_ * conv_->small.channels.divisor()) + first_row_;
      return {{static_cast<const T*>(conv_->small_data) + channel, 1, conv_->pixel_stride,
               output().rows, depth()},
              &conv_->small_map,
              channel,
              0,
              false};
    } else {
      return gathered(conv_->small_data, conv_->small, conv_->small_axes, first_row_,
                      output().rows);
    }
  }

  COHORT_DEVICE B b() const {
    return gathered(conv_->large_data, conv_->large, conv_->large_axes, first_column_,
                    output().columns);
  }

  COHORT_DEVICE Output output() const {
    return {conv_->small.channels.divisor() - first_row_, conv_->columns - first_column_};
  }

#if COHORT_NVIDIA
  COHORT_DEVICE static bool is_mapped(const Params& params)
    requires is_fused
  {
    return params.is_mapped;
  }

  COHORT_DEVICE static void prefetch_maps(const Params& params) {
    if (thread_index() != wave_lanes() || !params.is_mapped) return;
    prefetch_tensor_map(&params.small_map);
    prefetch_tensor_map(&params.large_map);
  }

  template <int rows>
  COHORT_DEVICE BoxLoader<A, rows> a_boxes() const {
    return BoxLoader<A, rows>::of(a());
  }

  template <int rows>
  COHORT_DEVICE PixelDepthBoxes<T, rows> b_boxes() const {
    return {{b(), &conv_->large_map, set_ * conv_->large.channels.divisor()},
            first_column_,
            output().columns};
  }
#endif

 private:
  COHORT_DEVICE Gathered gathered(const void* data, const MergedImage& image,
                                  const AxisPhases* axes, int first_row, int rows) const {
    // Both images use the same divisors, so the compiler splits each pixel once.
    const auto phase = [&](int i) {
      return Phase{conv_->large_axes[i].counts[0],
                   in_each_lane(axes[i].taps[0]),
                   true,
                   0,
                   in_each_lane(axes[i].shift.quotient),
                   0};
    };
    return {{static_cast<const T*>(data) + (in_each_lane(set_) * image.set_stride),
             &image,
             axes,
             {phase(0), phase(1), phase(2)}},
            first_row,
            rows,
            in_each_lane(depth())};
  }

  const Params* conv_;
  TileShape shape_;
  int set_ = 0;
  int first_row_ = 0;
  int first_column_ = 0;
};

}  // namespace cohort::detail
