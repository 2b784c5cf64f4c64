#pragma once

#include <cstdint>

#include "cohort/kernel/conv/reduce_gradient.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/conv/geometry.hpp"

namespace cohort::detail {

/// The partials hold each set of `merge` groups in tiles of this shape.
template <class Gradient>
Status reduce_gradient(const ConvGeometry& conv, TileShape tile, int merge, Partials partials,
                       Stream stream) {
  using Kernel = ReduceGradient<Gradient>;
  // Many splits mean few weights, and then a thread for each weight keeps more of the device busy.
  const int vector_width = conv.input.channels % 4 == 0 && partials.split_k.divisor() <= 24 ? 4 : 1;
  const int row_vectors = conv.taps() * conv.input.channels / vector_width;
  const std::int64_t vector_count = std::int64_t{conv.groups} * conv.output.channels * row_vectors;
  const auto taps = [&](int axis) { return FastDivisor(conv.axes[axis].filter); };
  const auto& strides = conv.filter_strides;
  return launch<Kernel>(
      {.filter = static_cast<Gradient*>(const_cast<void*>(conv.filter)),
       .partials = partials,
       .tap_strides = {strides[0], strides[1], strides[2]},
       .group_stride = conv.filter_group_stride,
       .row_stride = conv.output.filter_stride,
       .channel_stride = conv.input.filter_stride,
       .vector_count = vector_count,
       .taps = {taps(0), taps(1), taps(2)},
       .group_rows = FastDivisor(conv.output.channels),
       .group_channels = FastDivisor(conv.input.channels),
       .merge = FastDivisor(merge),
       .tile_m = FastDivisor(tile.m),
       .tile_n = FastDivisor(tile.n),
       .row_tiles = ceil_div(merge * conv.output.channels, tile.m),
       .column_tiles = ceil_div(conv.taps() * merge * conv.input.channels, tile.n),
       .row_vectors = row_vectors,
       .vector_width = vector_width},
      blocks_for(vector_count, Kernel::threads), stream);
}

}  // namespace cohort::detail
