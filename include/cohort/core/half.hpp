// The two 16-bit formats. They have the size and bits of HIP's, CUDA's and PyTorch's types, so a
// pointer to one of those can be cast.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/macros.hpp"
#include "cohort/core/math.hpp"

namespace cohort {

/// IEEE binary16. Conversion from float rounds to nearest even.
struct f16 {
  std::uint16_t bits;

  f16() = default;

  COHORT_HOST_DEVICE constexpr explicit f16(float value) : bits(encode(value)) {}

  COHORT_HOST_DEVICE constexpr explicit operator float() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16U;
    const std::uint32_t magnitude = bits & 0x7fffU;
    if (magnitude < 0x400U) {
      const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
      return sign != 0 ? -subnormal : subnormal;
    }
    const std::uint32_t rebias = magnitude >= 0x7c00U ? 224U << 23U : 112U << 23U;
    return detail::bit_cast<float>(sign | ((magnitude << 13U) + rebias));
  }

 private:
  COHORT_HOST_DEVICE static constexpr std::uint16_t encode(float value) {
    const auto word = detail::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7fffffffU;
    std::uint32_t code = 0;
    if (magnitude > 0x7f800000U) {
      code = 0x7e00U;
    } else if (magnitude >= 0x47800000U) {
      code = 0x7c00U;
    } else if (magnitude < 0x38800000U) {
      // Floats near 0.5 are 2^-24 apart, like subnormal halves, so the addition does the rounding.
      code = detail::bit_cast<std::uint32_t>(detail::bit_cast<float>(magnitude) + 0.5F) & 0x7ffU;
    } else {
      code = (magnitude - (112U << 23U) + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
    }
    return static_cast<std::uint16_t>(((word >> 16U) & 0x8000U) | code);
  }
};

/// The upper half of a float. Conversion from float rounds to nearest even.
struct bf16 {
  std::uint16_t bits;

  bf16() = default;

  COHORT_HOST_DEVICE constexpr explicit bf16(float value) : bits(encode(value)) {}

  COHORT_HOST_DEVICE constexpr explicit operator float() const {
    return detail::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16U);
  }

 private:
  COHORT_HOST_DEVICE static constexpr std::uint16_t encode(float value) {
    const auto word = detail::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded =
        detail::is_nan(value) ? word | 0x400000U : word + 0x7fffU + ((word >> 16U) & 1U);
    return static_cast<std::uint16_t>(rounded >> 16U);
  }
};

namespace detail {

template <class T>
concept Real = std::is_same_v<T, f16> || std::is_same_v<T, bf16> || std::is_same_v<T, float>;

}  // namespace detail
}  // namespace cohort
