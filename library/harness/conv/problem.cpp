#include "conv/problem.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "support/describe.hpp"
#include "support/error.hpp"

namespace cohort::harness {
namespace {

using support::ElementType;
using support::text;

Index packed(const Index& sizes, const std::array<int, 6>& fastest_first) {
  Index strides{};
  std::int64_t stride = 1;
  for (const int axis : fastest_first) {
    strides[axis] = stride;
    stride *= sizes[axis];
  }
  return strides;
}

precompiled::Type precompiled_type(ElementType type) {
  if (type == ElementType::f16) return precompiled::Type::f16;
  return type == ElementType::bf16 ? precompiled::Type::bf16 : precompiled::Type::f32;
}

/// Such as "28x28", without the leading axes that the problem does not have.
std::string along_axes(const ConvShape& shape,
                       const std::function<std::int64_t(const ConvAxis&)>& field) {
  std::string joined;
  for (const ConvAxis& axis : axes(shape)) {
    const bool is_absent =
        axis.size == 1 && axis.filter == 1 && output_size(shape, axis) == 1 && axis.pad_before == 0;
    if (!joined.empty() || !is_absent) joined += text(joined.empty() ? "" : "x", field(axis));
  }
  return joined.empty() ? text(field(shape.width)) : joined;
}

}  // namespace

ElementType ConvProblem::w_type() const {
  return direction == Direction::backward_weight && float_gradient ? ElementType::f32 : type;
}

double ConvProblem::multiply_adds() const {
  const Index strided = shape.transposed ? x_sizes(shape) : y_sizes(shape);
  return static_cast<double>(strided[0] * strided[3] * strided[4] * strided[5]) *
         static_cast<double>(count(w_sizes(shape)));
}

double ConvProblem::element_bytes() const {
  const auto bytes = [](const Index& sizes, ElementType of) {
    return static_cast<double>(count(sizes)) * static_cast<double>(size_of(of));
  };
  return bytes(x_sizes(shape), type) + bytes(y_sizes(shape), type) +
         bytes(w_sizes(shape), w_type());
}

precompiled::Conv ConvProblem::call() const {
  return {.direction = direction,
          .type = precompiled_type(type),
          .layout = layout,
          .shape = shape,
          .x = {nullptr, x_strides},
          .w = {nullptr, filter_layout, w_strides},
          .dy = {nullptr, y_strides},
          .y = {nullptr, y_strides},
          .dx = {nullptr, x_strides},
          .dw = {nullptr, filter_layout, w_strides},
          .float_gradient = float_gradient,
          .num_groups_to_merge = num_groups_to_merge,
          .splits = splits,
          .config = config};
}

std::array<ConvAxis*, 3> axes(ConvShape& shape) {
  return {&shape.depth, &shape.height, &shape.width};
}

std::array<ConvAxis, 3> axes(const ConvShape& shape) {
  return {shape.depth, shape.height, shape.width};
}

Index x_sizes(const ConvShape& shape) {
  return {shape.batch,      shape.groups,      shape.in_channels,
          shape.depth.size, shape.height.size, shape.width.size};
}

Index w_sizes(const ConvShape& shape) {
  Index sizes{shape.groups,       shape.out_channels,  shape.in_channels,
              shape.depth.filter, shape.height.filter, shape.width.filter};
  if (shape.transposed) std::swap(sizes[1], sizes[2]);
  return sizes;
}

Index y_sizes(const ConvShape& shape) {
  return {shape.batch,
          shape.groups,
          shape.out_channels,
          output_size(shape, shape.depth),
          output_size(shape, shape.height),
          output_size(shape, shape.width)};
}

std::int64_t count(const Index& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

Index packed_strides(const Index& sizes, ImageLayout layout) {
  if (layout == ImageLayout::nhwgc) return packed(sizes, {2, 1, 5, 4, 3, 0});
  if (layout == ImageLayout::gnhwc) return packed(sizes, {2, 5, 4, 3, 0, 1});
  return packed(sizes, {5, 4, 3, 2, 1, 0});
}

Index packed_strides(const Index& sizes, FilterLayout layout) {
  if (layout == FilterLayout::gkyxc) return packed(sizes, {2, 5, 4, 3, 1, 0});
  return packed(sizes, {5, 4, 3, 2, 1, 0});
}

ImageStrides image_strides(const Index& strides) {
  return {strides[0], strides[1], strides[2], strides[3], strides[4], strides[5]};
}

FilterStrides filter_strides(const ConvShape& shape, const Index& strides) {
  FilterStrides named{strides[0], strides[1], strides[2], strides[3], strides[4], strides[5]};
  if (shape.transposed) std::swap(named.out_channel, named.in_channel);
  return named;
}

Index listed(const ImageStrides& strides) {
  return {strides.batch, strides.group,  strides.channel,
          strides.depth, strides.height, strides.width};
}

Index listed(const ConvShape& shape, const FilterStrides& strides) {
  Index list{strides.group, strides.out_channel, strides.in_channel,
             strides.depth, strides.height,      strides.width};
  if (shape.transposed) std::swap(list[1], list[2]);
  return list;
}

std::string describe(const Index& index) {
  std::string joined;
  for (const std::int64_t value : index) joined += text(joined.empty() ? '[' : ',', value);
  return joined + ']';
}

std::string describe(const ConvProblem& problem) {
  const ConvShape& shape = problem.shape;
  const auto along = [&](const auto& field) { return along_axes(shape, field); };
  return text(name(problem.type), problem.float_gradient ? " (dw fp32) " : " ",
              name(problem.layout),
              problem.filter_layout == FilterLayout::gkyxc ? " GKYXC" : " GKCYX",
              shape.transposed ? " transposed" : "", " N=", shape.batch, " G=", shape.groups,
              " C=", shape.in_channels, " K=", shape.out_channels,
              " input=", along(&ConvAxis::size), " filter=", along(&ConvAxis::filter),
              " stride=", along(&ConvAxis::stride), " dilation=", along(&ConvAxis::dilation),
              " pad=", along(&ConvAxis::pad_before), ',', along(&ConvAxis::pad_after),
              " output=", along([&](const ConvAxis& axis) { return output_size(shape, axis); }));
}

std::string describe(const ConvPlan& plan) {
  return text(plan.algorithm, ' ', support::describe(plan.config),
              " merge=", plan.num_groups_to_merge, " splits=", plan.splits);
}

}  // namespace cohort::harness
