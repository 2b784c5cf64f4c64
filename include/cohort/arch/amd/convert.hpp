// Hardware conversion between float and the 16-bit formats, to nearest even.
#pragma once

#include <type_traits>

#include "cohort/arch/amd/memory.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

template <class T>
COHORT_DEVICE float widen(T value) {
  if constexpr (std::is_same_v<T, f16>) {
    return static_cast<float>(bit_cast<_Float16>(value));
  } else {
    return static_cast<float>(value);
  }
}

template <class T>
COHORT_DEVICE Vector<T, 2> narrow_pair(float low, float high) {
  const Native<float, 2> pair = {low, high};
  if constexpr (std::is_same_v<T, f16>) {
    return bit_cast<Vector<T, 2>>(__builtin_convertvector(pair, Native<_Float16, 2>));
  } else if constexpr (std::is_same_v<T, bf16>) {
    return bit_cast<Vector<T, 2>>(__builtin_convertvector(pair, Native<__bf16, 2>));
  } else {
    return {low, high};
  }
}

}  // namespace cohort::detail
