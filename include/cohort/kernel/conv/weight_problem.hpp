// Backward-weight as an implicit GEMM for each set of merged groups. In the forward pass's terms, M
// is output channels, K is pixels and N is (taps, input channels). It writes fp32 partial tiles, of
// which ReduceGradient keeps the diagonal blocks.
#pragma once

#include <type_traits>

#include "cohort/epilogue/partial_store.hpp"
#include "cohort/kernel/tiled.hpp"
#include "cohort/tile/view/im2col.hpp"
#include "cohort/tile/view/panel_overlap.hpp"

namespace cohort::detail {

struct WeightConv {
  /// The forward output as a matrix of pixels by all channels, if its strides allow that.
  TensorMap output_map;
  std::int64_t pixel_stride;
  const void* output_data;
  const void* input_data;
  MergedImage output;
  MergedImage input;
  AxisPhases output_axes[spatial_axes];  ///< A 1x1 filter: im2col then reads each pixel in place.
  AxisPhases input_axes[spatial_axes];
  /// Tiles are counted along the rows and then the columns, so a cluster shares B, or the other
  /// way.
  FastDivisor inner_tiles;
  FastDivisor outer_tiles;
  bool counts_columns_first;
  int set_channels;  ///< Of the forward input. TMA may fill a tap's columns up beyond these.
  int columns;
  int pixels;
  bool allows_tf32;
  bool uses_tma;  ///< TMA gathers the forward input.
  /// If it is used, the columns count 64 channels, the width's taps, and then the other channels.
  PanelOverlap overlap;
  TensorMap input_map;
};

template <class T, bool is_fused, Major major>
class WeightConvProblem : public ProblemTraits {
  using Gathered = PixelDepths<T, is_fused, major>;

 public:
  using Params = WeightConv;
  using A = std::conditional_t<is_fused, DmaView<T, major>, Gathered>;
  using B = Gathered;
  using Output = Extents;
  static constexpr bool has_tma_views = is_fused && sizeof(T) == 2;
  static constexpr bool may_overlap_b = true;
  static constexpr bool may_share_a = has_tma;
  static constexpr bool splits_tf32 = sizeof(T) == 4;

  COHORT_DEVICE WeightConvProblem(const Params& params, TileShape shape)
      : conv_(&params), shape_(shape) {}

  COHORT_DEVICE bool find(int tile) {
    conv_ = &reread(*conv_);
    const auto [rest, inner] = conv_->inner_tiles.split(tile);
    const auto [set, outer] = conv_->outer_tiles.split(rest);
    const int row_tile = cluster_shares_a() ? outer : inner;
    const int column_tile = cluster_shares_a() ? inner : outer;
    set_ = set;
    first_row_ = in_each_lane(row_tile * shape_.m);
    first_column_ = in_each_lane(column_tile * shape_.n);
    return true;
  }

  COHORT_DEVICE int depth() const { return conv_->pixels; }
  COHORT_DEVICE bool allows_tf32() const { return conv_->allows_tf32; }

  COHORT_DEVICE bool cluster_shares_a() const { return has_tma && conv_->counts_columns_first; }

  COHORT_DEVICE A a() const {
    if constexpr (is_fused) {
      const int channel = (set_ * conv_->output.channels.divisor()) + first_row_;
      return {{static_cast<const T*>(conv_->output_data) + channel, 1, conv_->pixel_stride,
               output().rows, depth()},
              &conv_->output_map,
              channel,
              0,
              false};
    } else {
      return gathered(conv_->output_data, conv_->output, conv_->output_axes, first_row_,
                      output().rows);
    }
  }

  COHORT_DEVICE B b() const {
    return gathered(conv_->input_data, conv_->input, conv_->input_axes, first_column_,
                    output().columns);
  }

  COHORT_DEVICE Output output() const {
    return {conv_->output.channels.divisor() - first_row_, conv_->columns - first_column_};
  }

  COHORT_DEVICE static bool uses_tma(const Params& params) { return params.uses_tma; }

  COHORT_DEVICE static const PanelOverlap& b_overlap(const Params& params) {
    return params.overlap;
  }

  COHORT_DEVICE static const TensorMap* tensor_map(const Params& params, int index) {
    if (!params.uses_tma || index > 1) return nullptr;
    return index == 0 ? &params.output_map : &params.input_map;
  }

  COHORT_DEVICE A a_for_tma() const { return a(); }

  COHORT_DEVICE MappedPixelDepths<T> b_for_tma() const {
    const bool overlaps = conv_->overlap.is_used();
    int first = first_column_;
    if (overlaps) {
      const FastDivisor& channels = conv_->input.channels;
      const auto [filter_row, channel] = channels.split(first / PanelOverlap::panels);
      first = (filter_row * PanelOverlap::panels * channels.divisor()) + channel;
    }
    return {
        {b(), &conv_->input_map, set_ * conv_->set_channels}, first, output().columns, overlaps};
  }

 private:
  COHORT_DEVICE Gathered gathered(const void* data, const MergedImage& image,
                                  const AxisPhases* axes, int first_row, int rows) const {
    // Both images use the same divisors, so the compiler splits each pixel once.
    const auto phase = [&](int i) {
      return Phase{conv_->input_axes[i].counts[0],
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

struct WeightConvParts : DefaultParts {
  template <Config config, class Problem>
  using Epilogue = EpilogueChain<Problem, NoTransform, PartialTileStore<config>>;
};

}  // namespace cohort::detail
