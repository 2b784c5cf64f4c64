// Gives the arguments of a precompiled::Conv their types back.
#pragma once

#include <type_traits>

#include "cohort/conv_instances.hpp"
#include "cohort/core/half.hpp"

namespace cohort::precompiled::detail {

template <Type type>
using Element =
    std::conditional_t<type == Type::f16, f16, std::conditional_t<type == Type::bf16, bf16, float>>;

template <class T, class Void>
Image<T> typed(const Image<Void>& image) {
  return {static_cast<T*>(image.data), image.strides};
}

template <class T, class Void>
Filter<T> typed(const Filter<Void>& filter) {
  return {static_cast<T*>(filter.data), filter.layout, filter.strides};
}

template <class T, ImageLayout layout>
ConvForward<T, layout> as_forward(const Conv& conv) {
  return {conv.shape,       typed<const T>(conv.x),    typed<const T>(conv.w),
          typed<T>(conv.y), conv.num_groups_to_merge,  conv.allow_tf32,
          conv.plan,        conv.reuses_packed_weights};
}

template <class T, ImageLayout layout>
ConvBackwardData<T, layout> as_backward_data(const Conv& conv) {
  return {conv.shape,        typed<const T>(conv.dy),   typed<const T>(conv.w),
          typed<T>(conv.dx), conv.num_groups_to_merge,  conv.allow_tf32,
          conv.plan,         conv.reuses_packed_weights};
}

template <class T, ImageLayout layout, class Gradient>
ConvBackwardWeight<T, layout, Gradient> as_backward_weight(const Conv& conv) {
  return {conv.shape,
          typed<const T>(conv.x),
          typed<const T>(conv.dy),
          typed<Gradient>(conv.dw),
          conv.num_groups_to_merge,
          conv.splits,
          conv.allow_tf32,
          conv.plan};
}

}  // namespace cohort::precompiled::detail
