// Refuses a convolution that would write over its own inputs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/overlap.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/epilogue/bias_residual.hpp"
#include "cohort/op/conv/tensors.hpp"

namespace cohort::detail {

/// The tensors of a valid convolution.
struct ConvMemory {
  struct Tensor {
    const char* name;
    const void* data;
    int element_bytes;
    TensorAxes axes;

    [[nodiscard]] NamedFootprint footprint() const {
      Footprint memory(data, element_bytes);
      // An empty batch comes first, so its unchecked strides are never multiplied.
      for (const TensorAxis& axis : axes) memory.add_axis(axis.size, axis.stride);
      return {name, memory};
    }
  };

  Tensor result;
  Tensor inputs[2];
};

template <class T>
ConvMemory::Tensor tensor_of(const ConvShape& shape, ImageRole role, ImageLayout layout,
                             const Image<T>& image, const char* name) {
  return {name, image.data, sizeof(T), axes_of(shape, role, layout, image.strides)};
}

template <class T>
ConvMemory::Tensor tensor_of(const ConvShape& shape, const Filter<T>& filter, const char* name) {
  return {name, filter.data, sizeof(T), axes_of(shape, filter.layout, filter.strides)};
}

template <class T, ImageLayout layout, class Result>
ConvMemory memory_of(const ConvForward<T, layout, Result>& conv) {
  return {tensor_of(conv.shape, ImageRole::y, layout, conv.y, "y.data"),
          {tensor_of(conv.shape, ImageRole::x, layout, conv.x, "x.data"),
           tensor_of(conv.shape, conv.w, "w.data")}};
}

template <class T, ImageLayout layout>
ConvMemory memory_of(const ConvBackwardData<T, layout>& conv) {
  return {tensor_of(conv.shape, ImageRole::x, layout, conv.dx, "dx.data"),
          {tensor_of(conv.shape, ImageRole::y, layout, conv.dy, "dy.data"),
           tensor_of(conv.shape, conv.w, "w.data")}};
}

template <class T, ImageLayout layout, class Gradient>
ConvMemory memory_of(const ConvBackwardWeight<T, layout, Gradient>& conv) {
  return {tensor_of(conv.shape, conv.dw, "dw.data"),
          {tensor_of(conv.shape, ImageRole::x, layout, conv.x, "x.data"),
           tensor_of(conv.shape, ImageRole::y, layout, conv.dy, "dy.data")}};
}

/// What a functor of the user's own reads is unknown.
template <class Epilogue>
Status check_epilogue_overlap(const Epilogue& /*epilogue*/, const ConvMemory::Tensor& /*result*/,
                              const NamedFootprint& /*workspace*/) {
  return {};
}

template <class T, class Activation>
Status check_epilogue_overlap(const BiasResidualActivation<T, Activation>& epilogue,
                              const ConvMemory::Tensor& result, const NamedFootprint& workspace) {
  const NamedFootprint written = result.footprint();
  if (written.memory.empty()) return {};
  const std::int64_t channels = result.axes[1].size * result.axes[2].size;
  NamedFootprint residual =
      ConvMemory::Tensor{"residual", epilogue.residual, sizeof(T), result.axes}.footprint();
  // In place, each value is read before it is written.
  if (residual.memory == written.memory) residual.memory = {};
  return check_disjoint({written, workspace},
                        {{"bias", {epilogue.bias, {{channels, 1}}}}, residual});
}

/// Of the workspace, only the `needed` bytes count.
template <class Conv, class Epilogue>
Status check_overlap(const Conv& conv, Workspace workspace, std::size_t needed,
                     const Epilogue& epilogue) {
  const ConvMemory memory = memory_of(conv);
  const NamedFootprint scratch{
      "workspace.data", {workspace.data, static_cast<std::int64_t>(min(needed, workspace.bytes))}};
  COHORT_DETAIL_TRY(check_disjoint({memory.result.footprint(), scratch},
                                   {memory.inputs[0].footprint(), memory.inputs[1].footprint()}));
  return check_epilogue_overlap(epilogue, memory.result, scratch);
}

}  // namespace cohort::detail
