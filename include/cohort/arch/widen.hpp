// Turns quantized codes into the 16-bit values that a matrix instruction takes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/device.hpp"
#include "cohort/arch/quantize.hpp"
#include "cohort/core/operands.hpp"

namespace cohort::detail {

/// The values in a chunk of codes.
template <class Code>
inline constexpr int chunk_values = is_4bit<Code> ? 2 * chunk_bytes : chunk_elements<Code>;

/// From the low end of a word.
template <class Scale>
COHORT_DEVICE float value_of_bits(std::uint32_t bits) {
  return widen(bit_cast<Scale>(static_cast<Word<Scale>>(bits)));
}

/// As narrow_pair, where any NaN has the usual payload. gfx942 rounds to bf16 in software, and then
/// needs no test, as no carry can reach the sign.
template <class T>
COHORT_DEVICE std::uint32_t narrow_products(float low, float high) {
  if constexpr (is_compiling(Target::gfx942) && std::is_same_v<T, bf16>) {
    const auto rounded = [](float value) {
      const auto bits = bit_cast<std::uint32_t>(value);
      return bits + 0x7fffU + (bits >> 16U & 1U);
    };
    return rounded(low) >> 16U | (rounded(high) & 0xffff0000U);
  }
  return bit_cast<std::uint32_t>(narrow_pair<T>(low, high));
}

/// Unlike from_here, it may move. gfx942's largest MX tile would otherwise spill.
COHORT_DEVICE float in_own_register(float value) {
#if COHORT_NVIDIA
  return value;
#else
  return bit_cast<float>(pin_to_vgpr(bit_cast<int>(value)));
#endif
}

/// Multiplies codes that share a scale and a zero point, and rounds once to T. Each vendor has
/// faster forms for the common formats.
template <class T, class Code, class Scale>
class Widener {
 public:
  COHORT_DEVICE Widener(std::uint32_t scale_bits, std::uint32_t zero)
      : scale_(value_of_bits<Scale>(scale_bits)), zero_(static_cast<float>(zero)) {
    if (has_usual_nans && scale_ != scale_) scale_ = bit_cast<float>(0x7fc00000U);
    twin_ = keeps_twin ? in_own_register(scale_) : scale_;
  }

  /// Values 8 `part` to 8 `part` + 7 of the chunk.
  COHORT_DEVICE Chunk operator()(const Chunk& codes, int part) const {
    Chunk result;
    COHORT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Vector<float, 2> pair = decode(codes, (4 * part) + i);
      const float low = pair[0] * scale_;
      const float high = pair[1] * twin_;
      result[i] = has_usual_nans ? narrow_products<T>(low, high)
                                 : bit_cast<std::uint32_t>(narrow_pair<T>(low, high));
    }
    return result;
  }

 private:
  /// The payload of a converted fp8 NaN is not published.
  static constexpr bool has_usual_nans = is_compiling(Target::gfx942) && std::is_same_v<T, bf16> &&
                                         (is_4bit<Code> || std::is_same_v<Code, std::int8_t>);

  /// Under MX the other operand is loading meanwhile, and a packed multiply by one register would
  /// also wait for whatever is loading into the next.
  static constexpr bool keeps_twin = is_compiling(Target::gfx942) && std::is_same_v<Scale, e8m0>;

  COHORT_DEVICE Vector<float, 2> decode(const Chunk& codes, int pair) const {
    const std::uint32_t word = codes[is_4bit<Code> ? pair / 4 : pair / 2];
    const std::uint32_t bits = word >> (is_4bit<Code> ? 8 * (pair % 4) : 16 * (pair % 2));
    if constexpr (std::is_same_v<Code, int4x2>) {
      return {static_cast<float>(bits & 15U) - zero_, static_cast<float>(bits >> 4U & 15U) - zero_};
    } else if constexpr (std::is_same_v<Code, fp4x2>) {
      return {decode_e2m1(bits), decode_e2m1(bits >> 4U)};
    } else if constexpr (std::is_same_v<Code, std::int8_t>) {
      // Flipping the sign bit adds 128, and the sum becomes the mantissa of 2^23.
      const auto value = [](std::uint32_t byte) {
        return bit_cast<float>((byte & 0xffU) ^ 0x4b000080U) - (0x1p23F + 128);
      };
      return {value(bits), value(bits >> 8U)};
    } else {
      constexpr CodeFormat format = CodeFormatOf<Code>::value;
      if constexpr (has_fp8_convert(format)) {
        return pair % 2 == 0 ? widen_fp8<format, false>(word) : widen_fp8<format, true>(word);
      } else {
        return {decode_fp8<format>(bits & 0xffU), decode_fp8<format>(bits >> 8U & 0xffU)};
      }
    }
  }

  float scale_;
  float twin_;
  float zero_;
};

/// Where a vendor has a faster form for scales whose bits lie from `least_bits` to `most_bits`.
template <class Widen>
struct SmallScales {
  using Type = Widen;
};

}  // namespace cohort::detail

#if COHORT_NVIDIA
#include "cohort/arch/nvidia/widen.hpp"
#else
#include "cohort/arch/amd/widen.hpp"
#endif
