#pragma once

#include <cstdint>

#include "cohort/kernel/conv/reduce_gradient.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/conv/geometry.hpp"

namespace cohort::detail {

/// How the partials hold each set of `merge` groups: as a matrix of the forward output's channels
/// by the taps and the input's channels, in tiles.
struct GradientTiles {
  TileShape shape;
  int merge = 1;
  int tap_columns = 0;  ///< If more than the set's channels.
  bool counts_columns_first = false;
  bool has_overlapping_panels = false;
};

template <class Gradient>
Status reduce_gradient(const ConvGeometry& conv, const GradientTiles& tiles, Partials partials,
                       Stream stream) {
  using Kernel = ReduceGradient<Gradient>;
  // A caller's dw may not overlap itself, so only merged pixels have this stride.
  const int tied_groups = conv.filter_group_stride == 0 ? conv.groups : 1;
  const auto& strides = conv.filter_strides;
  const std::int64_t steps = conv.input.channels | conv.filter_group_stride |
                             conv.output.filter_stride | strides[0] | strides[1] | strides[2];
  const bool has_chunks =
      conv.input.filter_stride == 1 && steps % 16 == 0 && is_aligned(conv.filter, chunk_bytes);
  // With many weights in few splits, only a wide vector keeps enough loads in flight.
  const bool is_wide = has_chunks && partials.split_k.divisor() <= 4 && conv.weights() >= 1 << 20;
  const int vector_width = is_wide ? 16 : (conv.input.channels % 4 == 0 ? 4 : 1);
  const int row_vectors = conv.taps() * conv.input.channels / vector_width;
  const std::int64_t vector_count =
      std::int64_t{conv.groups / tied_groups} * conv.output.channels * row_vectors;
  // Many splits mean few weights. Then the time is the wait for a lane's loads, round after round.
  constexpr int most_sharer_bits = 5;
  int sharer_bits = 0;
  while (!is_wide && sharer_bits < most_sharer_bits &&
         partials.split_k.divisor() > (Kernel::loads_in_flight << sharer_bits)) {
    ++sharer_bits;
  }
  const int tap_columns = max(tiles.tap_columns, tiles.merge * conv.input.channels);
  const int row_tiles = ceil_div(tiles.merge * conv.output.channels, tiles.shape.m);
  const int column_tiles = ceil_div(conv.taps() * tap_columns, tiles.shape.n);
  const auto taps = [&](int axis) { return FastDivisor(conv.axes[axis].filter); };
  return launch<Kernel>({.filter = static_cast<Gradient*>(const_cast<void*>(conv.filter)),
                         .partials = partials,
                         .tap_strides = {strides[0], strides[1], strides[2]},
                         .group_stride = conv.filter_group_stride,
                         .row_stride = conv.output.filter_stride,
                         .channel_stride = conv.input.filter_stride,
                         .vector_count = vector_count,
                         .taps = {taps(0), taps(1), taps(2)},
                         .group_rows = FastDivisor(conv.output.channels),
                         .group_channels = FastDivisor(conv.input.channels),
                         .merge = FastDivisor(tiles.merge),
                         .tile_m = FastDivisor(tiles.shape.m),
                         .tile_n = FastDivisor(tiles.shape.n),
                         .tap_columns = tap_columns,
                         .has_overlapping_panels = tiles.has_overlapping_panels,
                         .set_step = row_tiles * column_tiles,
                         .row_step = tiles.counts_columns_first ? column_tiles : 1,
                         .column_step = tiles.counts_columns_first ? 1 : row_tiles,
                         .row_vectors = row_vectors,
                         .vector_width = vector_width,
                         .sharer_bits = sharer_bits,
                         .tied_groups = tied_groups},
                        blocks_for(vector_count << sharer_bits, Kernel::threads), stream);
}

}  // namespace cohort::detail
