// The rules of a convolution's shape. Plain C++: it needs no GPU compiler.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "cohort/core/checks.hpp"
#include "cohort/core/math.hpp"
#include "cohort/core/status.hpp"
#include "cohort/op/conv/arguments.hpp"

namespace cohort {
namespace detail {

/// Kernels index the product with an int. Each factor is already from 1 to max_extent.
template <class... Name>
Status check_product(std::initializer_list<std::int64_t> factors, const Name&... name) {
  std::int64_t product = 1;
  bool is_partial = false;
  for (const std::int64_t factor : factors) {
    if (product <= max_extent) {
      product *= factor;
    } else if (factor > 1) {
      is_partial = true;
    }
  }
  if (product <= max_extent) return {};
  return invalid(name..., is_partial ? " > " : " = ", product, ": must be at most ", max_extent);
}

inline Status check_axis_fields(const ConvAxis& axis, bool transposed, const char* name) {
  COHORT_DETAIL_TRY(check_range(axis.size, 1, max_extent, name, ".size"));
  COHORT_DETAIL_TRY(check_range(axis.filter, 1, max_extent, name, ".filter"));
  COHORT_DETAIL_TRY(check_range(axis.stride, 1, max_extent, name, ".stride"));
  COHORT_DETAIL_TRY(check_range(axis.dilation, 1, max_extent, name, ".dilation"));
  COHORT_DETAIL_TRY(check_extent(axis.pad_before, name, ".pad_before"));
  COHORT_DETAIL_TRY(check_extent(axis.pad_after, name, ".pad_after"));
  if (axis.output_padding == 0) return {};
  if (!transposed) {
    return invalid(name, ".output_padding = ", axis.output_padding,
                   ": must be 0 unless the convolution is transposed");
  }
  if (axis.output_padding > 0 && axis.output_padding < max(axis.stride, axis.dilation)) {
    return {};
  }
  return invalid(name, ".output_padding = ", axis.output_padding,
                 ": must be from 0 to below the stride, ", axis.stride, ", or the dilation, ",
                 axis.dilation);
}

inline Status check_axis(const ConvAxis& axis, bool transposed, const char* name) {
  COHORT_DETAIL_TRY(check_axis_fields(axis, transposed, name));
  const std::int64_t reach = (axis.dilation * (axis.filter - 1)) + 1;
  COHORT_DETAIL_TRY(check_range(reach, 1, max_extent, name, "'s dilated filter"));
  const std::int64_t padding = axis.pad_before + axis.pad_after;
  if (transposed) {
    const std::int64_t uncropped = ((axis.size - 1) * axis.stride) + reach + axis.output_padding;
    COHORT_DETAIL_TRY(check_range(uncropped, 1, max_extent, name, "'s padded size of y"));
    if (padding < uncropped) return {};
    return invalid(name, ".pad_before + pad_after = ", padding,
                   ": must be below y's size before the padding crops it, ", uncropped);
  }
  const std::int64_t padded = axis.size + padding;
  COHORT_DETAIL_TRY(check_range(padded, 1, max_extent, name, "'s padded size of x"));
  if (reach <= padded) return {};
  return invalid(name, ".filter = ", axis.filter, ": the filter, which spans ", reach,
                 " at dilation ", axis.dilation, ", must not be larger than the padded input, ",
                 padded);
}

inline Status check_channels(const ConvShape& shape, std::int64_t channels, const char* name) {
  COHORT_DETAIL_TRY(check_range(channels, 1, max_extent, name));
  COHORT_DETAIL_TRY(check_product({shape.groups, channels}, "shape.groups x ", name));
  return check_product({shape.depth.filter, shape.height.filter, shape.width.filter, channels},
                       "the filter's taps x ", name);
}

}  // namespace detail

/// Whether cohort takes this shape, and if not, why. It needs no device.
inline Status check(const ConvShape& shape) {
  COHORT_DETAIL_TRY(detail::check_extent(shape.batch, "shape.batch"));
  COHORT_DETAIL_TRY(detail::check_range(shape.groups, 1, detail::max_extent, "shape.groups"));
  COHORT_DETAIL_TRY(detail::check_axis(shape.depth, shape.transposed, "shape.depth"));
  COHORT_DETAIL_TRY(detail::check_axis(shape.height, shape.transposed, "shape.height"));
  COHORT_DETAIL_TRY(detail::check_axis(shape.width, shape.transposed, "shape.width"));
  COHORT_DETAIL_TRY(detail::check_channels(shape, shape.in_channels, "shape.in_channels"));
  COHORT_DETAIL_TRY(detail::check_channels(shape, shape.out_channels, "shape.out_channels"));

  // An empty batch counts as one image, so that the pixels of an image always fit an int.
  const std::int64_t images = detail::max<std::int64_t>(shape.batch, 1);
  COHORT_DETAIL_TRY(
      detail::check_product({images, shape.depth.size, shape.height.size, shape.width.size},
                            "shape.batch x the pixels of x"));
  return detail::check_product({images, output_size(shape, shape.depth),
                                output_size(shape, shape.height), output_size(shape, shape.width)},
                               "shape.batch x the pixels of y");
}

}  // namespace cohort
