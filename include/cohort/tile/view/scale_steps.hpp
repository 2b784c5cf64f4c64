// A Problem's a_scales() and b_scales() each give
//   row(i)     where the scales of the tile's row i start, or -1 if it has none
//   steps()    a ScaleSteps
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/device.hpp"
#include "cohort/core/operands.hpp"
#include "cohort/tile/problem_traits.hpp"

namespace cohort::detail {

/// Where a row's scales lie from one K step to the next. A step has a float, or four e8m0 bytes.
template <class Scale>
struct ScaleSteps;

template <>
struct ScaleSteps<float> {
  const float* data;  ///< Null for ones.
  int stride;

  COHORT_DEVICE static ScaleSteps of(const float* data, const ScaleMap& map, int live_rows) {
    return {data, map.cols() > 1 ? static_cast<int>(map.offset(0, 1, live_rows)) : 0};
  }

  COHORT_DEVICE int offset(int step) const { return step * stride; }
};

template <>
struct ScaleSteps<e8m0> {
  const std::uint8_t* data;
  int byte_stride;
  /// Steps come in pairs, because ScaleLayout::mx_shuffled interleaves two.
  int odd_stride;
  int pair_stride;
  int columns;

  COHORT_DEVICE static ScaleSteps of(const e8m0* data, const ScaleMap& map, int live_rows) {
    const auto to = [&](int column) { return static_cast<int>(map.offset(0, column, live_rows)); };
    return {reinterpret_cast<const std::uint8_t*>(data), to(1), to(4), to(8), map.cols()};
  }

  COHORT_DEVICE int offset(int step) const {
    return ((step >> 1) * pair_stride) + ((step & 1) * odd_stride);
  }
};

}  // namespace cohort::detail
