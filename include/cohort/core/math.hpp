// Integer helpers for both host and device; nvcc cannot call <algorithm> from a kernel.
#pragma once

#include <cstdint>

#include "cohort/core/macros.hpp"

namespace cohort::detail {

template <class T>
COHORT_HOST_DEVICE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
COHORT_HOST_DEVICE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
COHORT_HOST_DEVICE constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
COHORT_HOST_DEVICE constexpr T round_up(T a, T b) {
  return ceil_div(a, b) * b;
}

COHORT_HOST_DEVICE bool is_aligned(const void* pointer, std::uintptr_t bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

template <class To, class From>
COHORT_HOST_DEVICE constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

COHORT_HOST_DEVICE constexpr bool is_nan(float value) {
  return (bit_cast<std::uint32_t>(value) & 0x7fffffffU) > 0x7f800000U;
}

COHORT_HOST_DEVICE constexpr bool is_finite(float value) {
  return (bit_cast<std::uint32_t>(value) & 0x7fffffffU) < 0x7f800000U;
}

}  // namespace cohort::detail
