// A view as AMD's loaders keep it through the main loop.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cohort/arch/amd/buffer.hpp"
#include "cohort/tile/view/matrix.hpp"

namespace cohort::detail {

template <class View>
using MatrixOf = MatrixView<typename View::Element, View::major>;

/// Views in which an element's offset is its row's plus its depth's, the latter never negative.
template <class View>
concept AddsOffsets =
    std::derived_from<View, MatrixOf<View>> && (ViewTraits<View>::is_preshuffled || requires {
      requires& View::locate == &MatrixOf<View>::locate;
      requires& View::depth == &MatrixOf<View>::depth;
    });

/// Makes the view wave-uniform, so that scalar instructions alone advance its origin along K.
template <AddsOffsets View>
COHORT_DEVICE View in_scalar_registers(View view) {
  view.data = uniform(view.data);
  if constexpr (View::major == Major::mn) view.depth_stride = uniform(view.depth_stride);
  return view;
}

/// Gives a missing row an out-of-range offset, which spares a lane mask's two scalar registers.
template <class View>
struct FarRows : View {
  COHORT_DEVICE Location row(int i) const {
    constexpr std::int64_t beyond = -std::int64_t{Buffer::masked} / sizeof(typename View::Element);
    const Location at = View::row(i);
    return {at.exists ? at.offset : beyond, true};
  }
};

template <class View>
using BufferView = std::conditional_t<AddsOffsets<View>, FarRows<View>, View>;

template <class View>
COHORT_DEVICE BufferView<View> for_buffers(const View& view) {
  if constexpr (AddsOffsets<View>) {
    return {in_scalar_registers(view)};
  } else {
    return view;
  }
}

}  // namespace cohort::detail
