// From a convolution's arguments to its geometry.
#pragma once

#include <array>
#include <cstdint>

#include "cohort/core/conv_geometry.hpp"
#include "cohort/op/conv/tensors.hpp"

namespace cohort::detail {

/// For checked arguments.
template <class X, class W, class Y>
ConvGeometry geometry_of(const ConvShape& shape, ImageLayout layout, const Image<X>& x,
                         const Filter<W>& w, const Image<Y>& y) {
  const FilterStrides filter = strides_of(shape, w.layout, w.strides);
  ImageGeometry in{x.data,
                   static_cast<int>(shape.in_channels),
                   {},
                   strides_of(shape, ImageRole::x, layout, x.strides),
                   filter.in_channel};
  ImageGeometry out{y.data,
                    static_cast<int>(shape.out_channels),
                    {},
                    strides_of(shape, ImageRole::y, layout, y.strides),
                    filter.out_channel};
  // An empty batch's strides have not been checked.
  if (shape.batch == 0) in.strides = out.strides = {};
  std::array<SlidingAxis, spatial_axes> axes{};
  int i = 0;
  for (const ConvAxis& axis : {shape.depth, shape.height, shape.width}) {
    in.sizes[i] = static_cast<int>(axis.size);
    out.sizes[i] = static_cast<int>(output_size(shape, axis));
    axes[i++] = {static_cast<int>(axis.filter), static_cast<int>(axis.stride),
                 axis.filter == 1 ? 1 : static_cast<int>(axis.dilation),
                 static_cast<int>(axis.pad_before)};
  }
  return {static_cast<int>(shape.batch),
          static_cast<int>(shape.groups),
          axes,
          shape.transposed ? out : in,
          shape.transposed ? in : out,
          w.data,
          filter.group,
          {filter.depth, filter.height, filter.width}};
}

}  // namespace cohort::detail
