// A convolution's strides, and the checks on all its arguments. Plain C++.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "cohort/core/checks.hpp"
#include "cohort/core/status.hpp"
#include "cohort/op/conv/arguments.hpp"
#include "cohort/op/conv/shape.hpp"

namespace cohort::detail {

/// Whether an image has the sizes of x or of y. dx has those of x, and dy those of y.
enum class ImageRole : std::uint8_t { x, y };

struct TensorAxis {
  const char* name;
  std::int64_t size;
  std::int64_t stride;
};

/// In the order of the fields of ImageStrides or FilterStrides.
using TensorAxes = std::array<TensorAxis, 6>;
/// Places in TensorAxes, from the slowest axis in memory to the fastest.
using AxisOrder = std::array<int, 6>;

/// Packs the axes in `order` unless they have strides already.
inline TensorAxes resolved(TensorAxes axes, bool has_strides, const AxisOrder& order) {
  std::int64_t packed = 1;
  for (int i = 5; i >= 0; --i) {
    TensorAxis& axis = axes[order[i]];
    if (!has_strides) axis.stride = packed;
    if (axis.size == 1) axis.stride = 0;
    packed *= axis.size;
  }
  return axes;
}

inline TensorAxes axes_of(const ConvShape& shape, ImageRole role, ImageLayout layout,
                          const std::optional<ImageStrides>& strides) {
  constexpr AxisOrder orders[] = {{0, 3, 4, 5, 1, 2}, {1, 0, 3, 4, 5, 2}, {0, 1, 2, 3, 4, 5}};
  const bool is_x = role == ImageRole::x;
  const auto size = [&](const ConvAxis& axis) {
    return is_x ? axis.size : output_size(shape, axis);
  };
  const ImageStrides given = strides.value_or(ImageStrides{});
  return resolved({{{"batch", shape.batch, given.batch},
                    {"group", shape.groups, given.group},
                    {"channel", is_x ? shape.in_channels : shape.out_channels, given.channel},
                    {"depth", size(shape.depth), given.depth},
                    {"height", size(shape.height), given.height},
                    {"width", size(shape.width), given.width}}},
                  strides.has_value(), orders[static_cast<int>(layout)]);
}

inline TensorAxes axes_of(const ConvShape& shape, FilterLayout layout,
                          const std::optional<FilterStrides>& strides) {
  const int slow = shape.transposed ? 2 : 1;
  const int fast = shape.transposed ? 1 : 2;
  const FilterStrides given = strides.value_or(FilterStrides{});
  return resolved({{{"group", shape.groups, given.group},
                    {"out_channel", shape.out_channels, given.out_channel},
                    {"in_channel", shape.in_channels, given.in_channel},
                    {"depth", shape.depth.filter, given.depth},
                    {"height", shape.height.filter, given.height},
                    {"width", shape.width.filter, given.width}}},
                  strides.has_value(),
                  layout == FilterLayout::gkyxc ? AxisOrder{0, slow, 3, 4, 5, fast}
                                                : AxisOrder{0, slow, fast, 3, 4, 5});
}

template <class Strides>
Strides strides_from(const TensorAxes& axes) {
  return {axes[0].stride, axes[1].stride, axes[2].stride,
          axes[3].stride, axes[4].stride, axes[5].stride};
}

/// For a valid shape. An axis of size 1 gets stride 0.
inline ImageStrides strides_of(const ConvShape& shape, ImageRole role, ImageLayout layout,
                               const std::optional<ImageStrides>& strides) {
  return strides_from<ImageStrides>(axes_of(shape, role, layout, strides));
}

/// The same. `out_channel` steps y's channels and `in_channel` x's, also when transposed.
inline FilterStrides strides_of(const ConvShape& shape, FilterLayout layout,
                                const std::optional<FilterStrides>& strides) {
  return strides_from<FilterStrides>(axes_of(shape, layout, strides));
}

/// An input may overlap itself, as a broadcast does. An output's axes must nest.
inline Status check_strides(TensorAxes axes, bool is_output, const char* name) {
  std::ranges::sort(axes, {}, &TensorAxis::stride);
  std::int64_t span = 1;
  for (const TensorAxis& axis : axes) {
    if (axis.size == 1) continue;
    COHORT_DETAIL_TRY(check_range(axis.stride, 0, max_span, name, ".strides.", axis.name));
    if (is_output && axis.stride < span) {
      return invalid(name, ".strides.", axis.name, " = ", axis.stride,
                     ": an output must not overlap itself, so this must be at least ", span,
                     ", the span of its faster axes");
    }
    if (axis.stride > (max_span - span) / (axis.size - 1)) {
      return invalid(name, ".strides.", axis.name, " = ", axis.stride, ": with ", axis.size,
                     " steps of it, the tensor must span at most ", max_span, " elements");
    }
    span += axis.stride * (axis.size - 1);
  }
  return {};
}

template <class T>
Status check_tensor(T* data, const TensorAxes& axes, const char* name) {
  COHORT_DETAIL_TRY(check_pointer(data, name, ".data"));
  return check_strides(axes, !std::is_const_v<T>, name);
}

template <class T>
Status check_image(const ConvShape& shape, ImageRole role, ImageLayout layout,
                   const Image<T>& image, const char* name) {
  if (shape.batch == 0) return {};
  return check_tensor(image.data, axes_of(shape, role, layout, image.strides), name);
}

template <class T>
Status check_filter(const ConvShape& shape, const Filter<T>& filter, const char* name) {
  return check_tensor(filter.data, axes_of(shape, filter.layout, filter.strides), name);
}

/// For a valid shape.
inline Status check_merge_factor(const ConvShape& shape, int factor) {
  if (factor == 0) return {};
  if (factor < 0) {
    return invalid("num_groups_to_merge = ", factor,
                   ": must be positive, or 0 to let cohort choose");
  }
  if (shape.groups % factor != 0) {
    return invalid("num_groups_to_merge = ", factor, ": the number of groups, ", shape.groups,
                   ", must be divisible by the merge factor");
  }
  const std::int64_t taps = shape.depth.filter * shape.height.filter * shape.width.filter;
  const std::int64_t depth = taps * max(shape.in_channels, shape.out_channels);
  if (factor <= max_extent / depth) return {};
  return invalid("num_groups_to_merge = ", factor, ": times a group's ", depth,
                 " channels x taps, it must be at most ", max_extent);
}

template <class T, ImageLayout layout, class Result>
Status check(const ConvForward<T, layout, Result>& conv) {
  COHORT_DETAIL_TRY(cohort::check(conv.shape));
  COHORT_DETAIL_TRY(check_merge_factor(conv.shape, conv.num_groups_to_merge));
  COHORT_DETAIL_TRY(check_image(conv.shape, ImageRole::x, layout, conv.x, "x"));
  COHORT_DETAIL_TRY(check_filter(conv.shape, conv.w, "w"));
  return check_image(conv.shape, ImageRole::y, layout, conv.y, "y");
}

template <class T, ImageLayout layout>
Status check(const ConvBackwardData<T, layout>& conv) {
  COHORT_DETAIL_TRY(cohort::check(conv.shape));
  COHORT_DETAIL_TRY(check_merge_factor(conv.shape, conv.num_groups_to_merge));
  COHORT_DETAIL_TRY(check_image(conv.shape, ImageRole::y, layout, conv.dy, "dy"));
  COHORT_DETAIL_TRY(check_filter(conv.shape, conv.w, "w"));
  return check_image(conv.shape, ImageRole::x, layout, conv.dx, "dx");
}

template <class T, ImageLayout layout, class Gradient>
Status check(const ConvBackwardWeight<T, layout, Gradient>& conv) {
  COHORT_DETAIL_TRY(cohort::check(conv.shape));
  COHORT_DETAIL_TRY(check_merge_factor(conv.shape, conv.num_groups_to_merge));
  if (conv.splits < 0) {
    return invalid("splits = ", conv.splits, ": must be positive, or 0 to let cohort choose");
  }
  COHORT_DETAIL_TRY(check_image(conv.shape, ImageRole::x, layout, conv.x, "x"));
  COHORT_DETAIL_TRY(check_image(conv.shape, ImageRole::y, layout, conv.dy, "dy"));
  return check_filter(conv.shape, conv.dw, "dw");
}

}  // namespace cohort::detail
