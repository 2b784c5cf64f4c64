// Hardware conversion between float and the 16-bit formats, to nearest even.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/half.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

template <class T>
COHORT_DEVICE float widen(T value) {
  if constexpr (std::is_same_v<T, f16>) {
    float wide = 0;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
  } else {
    return static_cast<float>(value);
  }
}

template <class T>
COHORT_DEVICE Vector<T, 2> narrow_pair(float low, float high) {
  if constexpr (std::is_same_v<T, float>) {
    return {low, high};
  } else {
    std::uint32_t pair = 0;
    if constexpr (std::is_same_v<T, f16>) {  // NOLINT(bugprone-branch-clone): the texts differ.
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return bit_cast<Vector<T, 2>>(pair);
  }
}

}  // namespace cohort::detail
