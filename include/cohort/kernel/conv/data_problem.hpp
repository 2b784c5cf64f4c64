// Forward and backward-data as one implicit GEMM: pixels x (taps, source channels) x result
// channels, for each set of merged groups and each phase.
#pragma once

#include <type_traits>

#include "cohort/arch/device.hpp"
#include "cohort/epilogue/conv_direct_sum.hpp"
#include "cohort/epilogue/conv_float_result.hpp"
#include "cohort/epilogue/functor.hpp"
#include "cohort/epilogue/redo_nans.hpp"
#include "cohort/kernel/tiled.hpp"
#include "cohort/tile/view/im2col.hpp"

namespace cohort::detail {

inline constexpr int most_pixel_maps = 8;

/// The filter as K-major matrices: for each set, one for each filter_first of the three axes.
struct FilterMatrices {
  TensorMap map;
  const void* data;
  std::int64_t row_stride;
  std::int64_t matrix_stride;
};

/// How TMA gathers the source, if it can.
struct SourceMaps {
  TensorMap maps[most_pixel_maps];  ///< By set, if `by_sets`, and phase.
  int count;
  int filter_sizes[spatial_axes];
  int set_channels;  ///< From one set's to the next one's, in a map.
  bool by_sets;
  /// In a cluster, the blocks have neighbouring row tiles. Otherwise they have neighbouring
  /// columns.
  bool pairs_rows;
  bool has_transposed_filter;
  bool reverses[spatial_axes];  ///< Whether to reverse an axis's phases, so more taps come first.
  /// The taps along the width that share a tile of pixels, as TapReuse describes them.
  FastDivisor reused_taps;
  FastDivisor tap_steps;  ///< The K steps of a tap's channels.
  int tap_spacing;
  int row_gap;
  int result_width;
  /// If there is one phase, the time between two tiles need not go into finding it.
  bool has_one_phase;
  Phase only_phase[spatial_axes];
};

struct DataConv {
  FilterMatrices filter;
  const void* source_data;
  void* result_data;
  MergedImage source;
  MergedImage result;
  AxisPhases axes[spatial_axes];
  /// Tiles are numbered, fastest first, by column, set, row in the tile group, phase and tile
  /// group. A tile group fills the device once, so each block meets long and short phases in turn,
  /// and the source stays in the L2.
  FastDivisor column_tiles;
  FastDivisor sets;
  FastDivisor group_tiles;
  int batch;
  /// Unless 0, the result is a matrix of pixels by contiguous channels, with this row stride.
  int result_pitch;
  bool result_vectors;
  bool is_merged;  ///< Or otherwise, values of other groups meet packed zeros.
  bool allows_tf32;
  DirectSum direct;
};

template <class Epilogue>
struct DataConvParams {
  DataConv conv;
  Epilogue epilogue;
  TmaOnly<SourceMaps> mapped;
};

template <class T, class Epilogue>
struct ImageOutput {
  using Element = ConvResult<T, Epilogue>;
  static constexpr bool is_plain = std::is_same_v<Epilogue, PassThrough> ||
                                   std::is_same_v<Epilogue, WithFloatResult<PassThrough>>;

  const DataConvParams<Epilogue>* params;
  Phase phases[spatial_axes];
  int set;
  int first_row;
  int first_column;
  int rows;
  int columns;
  bool vectors;

  /// Without a functor only the offset matters. On sm_90 no other block hides the time to find it.
  COHORT_DEVICE bool is_matrix() const {
    return has_tma && is_plain && params->conv.result_pitch != 0;
  }

  COHORT_DEVICE ConvPosition row(int i) const {
    const DataConv& conv = params->conv;
    if (is_matrix()) {
      const auto [line, width] = phases[2].count.split(first_row + i);
      ConvPosition start{};
      start.width = width;
      start.offset = (std::int64_t{first_row + i - (line * row_gap())} * conv.result_pitch) +
                     (set * conv.result.set_stride);
      return start;
    }
    return position(i);
  }

  COHORT_DEVICE int row_gap() const {
    if constexpr (has_tma) {
      return params->mapped.row_gap;
    } else {
      return 0;
    }
  }

  COHORT_DEVICE bool has_row(const ConvPosition& row) const {
    return row.width < params->mapped.result_width;
  }

  /// Of the set's first channel.
  COHORT_DEVICE ConvPosition position(int i) const {
    const DataConv& conv = params->conv;
    SpatialIndex split = split_pixel(first_row + i, phases);
    std::int64_t offset = (split.rest * conv.result.batch_stride) + (set * conv.result.set_stride);
    COHORT_UNROLL
    for (int axis = 0; axis < spatial_axes; ++axis) {
      split.at[axis] = (split.at[axis] * conv.axes[axis].result_step) + phases[axis].first;
      offset += split.at[axis] * conv.result.strides[axis];
    }
    return {split.rest, set * conv.result.channels.divisor(), split.at[0], split.at[1], split.at[2],
            offset};
  }

  COHORT_DEVICE Element* at(const ConvPosition& row, int j) const {
    return static_cast<Element*>(params->conv.result_data) + row.offset +
           params->conv.result.channel_offset(first_column + j);
  }

  COHORT_DEVICE float apply(float value, ConvPosition position, int j) const {
    position.channel += first_column + j;
    position.offset += params->conv.result.channel_offset(first_column + j);
    return params->epilogue(value, position);
  }

  COHORT_DEVICE bool rows_adjacent() const { return params->conv.result.has_adjacent_pixels(); }

  COHORT_DEVICE bool is_merged() const { return params->conv.is_merged; }

  COHORT_DEVICE float direct_sum(int i, int j) const {
    ImageOutput again = *this;
    again.params = &reread_in_each_lane(*params);
    const ConvPosition at = again.position(i);
    const DirectSum& direct = again.params->conv.direct;
    const int pixel[] = {at.depth, at.height, at.width};
    return direct.at<T>(at.batch, at.channel + first_column + j, pixel, direct.likely_term(pixel));
  }
};

template <class T, class Epilogue, bool is_fused, Major major>
class DataConvProblem : public ProblemTraits {
 public:
  using Params = DataConvParams<Epilogue>;
  using A = PixelRows<T, is_fused, major>;
  using B = DmaView<T, Major::k>;
  using Output = ImageOutput<T, Epilogue>;
  static constexpr bool has_tma_views = is_fused && sizeof(T) == 2;
  static constexpr bool splits_tf32 = sizeof(T) == 4;
  static constexpr bool may_transpose_b = true;
  static constexpr bool may_reuse_a = true;
  static constexpr bool may_share_a = has_tma;

  COHORT_DEVICE DataConvProblem(const Params& params, TileShape shape)
      : params_(&params), shape_(shape) {}

  COHORT_DEVICE bool find(int tile) {
    params_ = &reread(*params_);
    const DataConv& conv = params_->conv;
    const auto take = [&](const FastDivisor& divisor) {
      const auto [rest, digit] = divisor.split(tile);
      tile = rest;
      return digit;
    };
    const int peer = pairs_rows() ? 1 : 0;
    const int half = tile & peer;
    tile >>= peer;
    first_column_ = take(conv.column_tiles) * shape_.n;
    set_ = take(conv.sets);
    const int row_tile = take(conv.group_tiles);
    const auto find_phase = [&](int i) {
      phases_[i] = conv.axes[i].phase(phase_at(i, take(conv.axes[i].phases)));
    };
    if constexpr (has_tma) {
      if (params_->mapped.has_one_phase) {
        COHORT_UNROLL
        for (int i = 0; i < spatial_axes; ++i) phases_[i] = params_->mapped.only_phase[i];
      } else {
        COHORT_UNROLL
        for (int i = spatial_axes - 1; i >= 0; --i) find_phase(i);
      }
    }
    int pixels = conv.batch;
    depth_ = conv.source.channels.divisor();
    COHORT_UNROLL
    for (int i = spatial_axes - 1; i >= 0; --i) {
      // CDNA has too few scalar registers to find all three first.
      if constexpr (!has_tma) find_phase(i);
      pixels *= phases_[i].count.divisor();
      depth_ *= phases_[i].has_taps ? phases_[i].taps.divisor() : 0;
      result_phases_[i].count = in_each_lane(phases_[i].count);
      result_phases_[i].first = in_each_lane(phases_[i].first);
      phases_[i].taps = in_each_lane(phases_[i].taps);
    }
    // A short phase, or the last tile group, may end before this tile.
    const int in_column = (((tile * conv.group_tiles.divisor()) + row_tile) << peer) + half;
    const auto top = std::int64_t{in_column} * kept_rows();
    first_row_ = static_cast<int>(min<std::int64_t>(top, pixels));
    rows_ = pixels - first_row_;
    if (rows_ == 0 && peer == 0) depth_ = 0;
    stored_ = {beside_functor(set_), beside_functor(first_row_), beside_functor(first_column_),
               beside_functor(has_tma ? min(rows_, kept_rows()) : rows_)};
    return true;
  }

  COHORT_DEVICE int depth() const { return depth_; }
  COHORT_DEVICE bool allows_tf32() const { return params_->conv.allows_tf32; }

  COHORT_DEVICE bool cluster_shares_a() const { return !pairs_rows(); }

  COHORT_DEVICE A a() const {
    const DataConv& conv = params_->conv;
    const T* data = static_cast<const T*>(conv.source_data) + (set_ * conv.source.set_stride);
    const Im2col<T, is_fused> image{
        data, &conv.source, conv.axes, {phases_[0], phases_[1], phases_[2]}};
    return {image, first_row_, rows_, depth_, image.start_of(image.image_of(first_row_))};
  }

  COHORT_DEVICE B b() const {
    const DataConv& conv = params_->conv;
    const int matrix = filter_matrix();
    const FilterMatrices& filter = conv.filter;
    const T* data = static_cast<const T*>(filter.data) + (matrix * filter.matrix_stride) +
                    (first_column_ * filter.row_stride);
    return {
        {data, filter.row_stride, 1, columns(), depth_}, &filter.map, first_column_, matrix, false};
  }

  COHORT_DEVICE Output output() const {
    return {&reread(*params_),
            {result_phases_[0], result_phases_[1], result_phases_[2]},
            stored_.set,
            stored_.first_row,
            stored_.first_column,
            stored_.rows,
            params_->conv.result.channels.divisor() - stored_.first_column,
            params_->conv.result_vectors};
  }

  COHORT_DEVICE static bool uses_tma(const Params& params) { return params.mapped.count != 0; }

  COHORT_DEVICE static bool has_transposed_b(const Params& params) {
    return params.mapped.has_transposed_filter;
  }

  COHORT_DEVICE static TileReuse a_reuse(const Params& params) {
    return {params.mapped.reused_taps.divisor(), params.mapped.tap_spacing};
  }

  /// Steps count the taps that share a tile fastest, from the one that reads its first line.
  COHORT_DEVICE int step_for_tma(int step) const {
    const auto& mapped = params_->mapped;
    const int taps = mapped.reused_taps.divisor();
    if (taps == 1) return step;
    const auto [tile, use] = mapped.reused_taps.split(step);
    const auto [filter_row, channels] = mapped.tap_steps.split(tile);
    const int tap = params_->conv.axes[2].tap_step < 0 ? taps - 1 - use : use;
    return (((filter_row * taps) + tap) * mapped.tap_steps.divisor()) + channels;
  }

  COHORT_DEVICE static const TensorMap* tensor_map(const Params& params, int index) {
    if (index < params.mapped.count) return params.mapped.maps + index;
    return index == params.mapped.count ? &params.conv.filter.map : nullptr;
  }

  COHORT_DEVICE MappedPixelRows<T> a_for_tma() const {
    const DataConv& conv = params_->conv;
    const auto& mapped = params_->mapped;
    int index = mapped.by_sets ? set_ : 0;
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      index = (index * conv.axes[i].phases.divisor()) + phases_[i].first;
    }
    return {{a(), mapped.maps + index, set_ * mapped.set_channels}, first_row_};
  }

  COHORT_DEVICE MappedFilter<T> b_for_tma() const {
    const bool transposed = params_->mapped.has_transposed_filter;
    return {a(),           &params_->conv.filter.map,           params_->mapped.filter_sizes,
            first_column_, transposed ? set_ : filter_matrix(), transposed};
  }

 private:
  /// On CDNA, a functor's constants take the scalar registers that these values would have.
  COHORT_DEVICE static int beside_functor(int value) {
    return !Output::is_plain && wave_lanes() == 64 ? in_each_lane(value) : value;
  }

  COHORT_DEVICE bool pairs_rows() const {
    if constexpr (has_tma && has_tma_views) {
      return params_->mapped.pairs_rows;
    } else {
      return false;
    }
  }

  COHORT_DEVICE int kept_rows() const {
    if constexpr (has_tma && has_tma_views) {
      const TileReuse reuse = a_reuse(*params_);
      return shape_.m - ((reuse.steps - 1) * reuse.lines);
    } else {
      return shape_.m;
    }
  }

  COHORT_DEVICE int phase_at([[maybe_unused]] int axis, int digit) const {
    if constexpr (has_tma) {
      if (params_->mapped.reverses[axis])
        return params_->conv.axes[axis].phases.divisor() - 1 - digit;
    }
    return digit;
  }

  COHORT_DEVICE int filter_matrix() const {
    int matrix = set_;
    COHORT_UNROLL
    for (int i = 0; i < spatial_axes; ++i) {
      matrix = (matrix * params_->conv.axes[i].filter_firsts.divisor()) + phases_[i].filter_first;
    }
    return matrix;
  }

  COHORT_DEVICE int columns() const {
    return params_->conv.result.channels.divisor() - first_column_;
  }

  const Params* params_;
  TileShape shape_;
  Phase phases_[spatial_axes]{};
  Phase result_phases_[spatial_axes]{};  ///< The fields of phases_ that the store needs.
  int set_ = 0;
  int first_row_ = 0;
  int first_column_ = 0;
  int rows_ = 0;
  int depth_ = 0;
  /// The store's copies, which alone outlast the main loop.
  struct {
    int set;
    int first_row;
    int first_column;
    int rows;
  } stored_{};
};

struct DataConvParts : DefaultParts {
  template <Config config, class Problem>
  using Epilogue = EpilogueChain<Problem, RedoNans>;
};

}  // namespace cohort::detail
