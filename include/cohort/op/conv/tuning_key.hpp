// Names a convolution in a tuning file. Stored files depend on every character.
#pragma once

#include <cstdint>

#include "cohort/core/tuning.hpp"
#include "cohort/op/conv/arguments.hpp"

namespace cohort::detail {

/// For a valid shape.
inline TuningKey tuning_key(const char* direction, int element_bytes, ImageLayout layout,
                            const ConvShape& shape, int merge, int splits) {
  TuningKey key;
  key.word("conv").word(direction).field("bits", {8 * element_bytes}).word(name(layout));
  if (shape.transposed) key.word("transposed");
  key.field("ngck", {shape.batch, shape.groups, shape.in_channels, shape.out_channels});
  const auto add = [&](const char* label, const ConvAxis& axis) {
    const std::int64_t result = output_size(shape, axis);
    if (axis.size == 1 && axis.filter == 1 && result == 1) return;
    key.field(label, {axis.size, result, axis.filter, axis.stride, axis.dilation, axis.pad_before});
  };
  add("d", shape.depth);
  add("h", shape.height);
  add("w", shape.width);
  if (merge != 0) key.field("merge", {merge});
  if (splits != 0) key.field("splits", {splits});
  return key;
}

template <class T, ImageLayout layout, class Result>
TuningKey tuning_key(const ConvForward<T, layout, Result>& conv) {
  return tuning_key("fwd", sizeof(T), layout, conv.shape, conv.num_groups_to_merge, 0);
}

template <class T, ImageLayout layout>
TuningKey tuning_key(const ConvBackwardData<T, layout>& conv) {
  return tuning_key("bwd_data", sizeof(T), layout, conv.shape, conv.num_groups_to_merge, 0);
}

template <class T, ImageLayout layout, class Gradient>
TuningKey tuning_key(const ConvBackwardWeight<T, layout, Gradient>& conv) {
  return tuning_key("bwd_weight", sizeof(T), layout, conv.shape, conv.num_groups_to_merge,
                    conv.splits);
}

}  // namespace cohort::detail
