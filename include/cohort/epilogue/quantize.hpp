// The arithmetic of quantizing a group, for every kernel that does so. It does not care which lane
// holds which value:
//
//   std::uint32_t amax = largest_magnitude(rule, values);   // and the largest of all lanes' amax
//   const GroupScale scale = group_scale(rule, amax, load_amax_bound(rule));
//   const auto codes = encode(rule, scale, values);
//   store_scale(rule, scales, offset, scale.bits);
//
// The rule's fields are run-time values that all lanes agree on. A kernel that is compiled for one
// format passes the rule through FixedCodec, and the other branches fall away.
#pragma once

#include <cmath>
#include <cstdint>

#include "cohort/arch/quantize.hpp"
#include "cohort/core/quant_recipe.hpp"
#include "cohort/tile/packed.hpp"

namespace cohort::detail {

/// Formats that are known when compiling, in a recipe that multiplies by reciprocals.
template <CodeFormat fixed_format, bool is_e8m0>
struct FixedCodec {
  static constexpr CodeFormat format = fixed_format;

  COHORT_DEVICE static QuantRule specialize(QuantRule rule) {
    rule.format = format;
    rule.is_e8m0 = is_e8m0;
    rule.divides = false;
    return rule;
  }
};

/// Serves every rule with one kernel, which needs more registers and instructions.
struct AnyCodec {
  COHORT_DEVICE static QuantRule specialize(const QuantRule& rule) { return rule; }
};

/// The bits of a float, to be compared as an integer. fp8 can encode a NaN, so there NaNs are
/// skipped; in the other formats a NaN is the largest, and the scale carries it.
template <class T, int N>
COHORT_DEVICE std::uint32_t largest_magnitude(const QuantRule& rule, const Packed<T, N>& values) {
  std::uint32_t largest = 0;
  COHORT_UNROLL
  for (int i = 0; i < values.word_count; ++i) {
    if constexpr (sizeof(T) == 4) {
      largest = max(largest, values.words[i] & magnitude_mask);
    } else {
      largest = max_of_halves(largest, values.words[i] & 0x7fff7fffU);
    }
  }
  if constexpr (sizeof(T) == 2) {
    const Packed<T, 2> larger_half = {{max(largest >> 16U, largest & 0xffffU)}};
    largest = bit_cast<std::uint32_t>(larger_half[0]);
  }
  if (largest > infinity_bits && is_fp8(rule.format)) [[unlikely]] {
    float largest_number = 0;
    COHORT_UNROLL
    for (int i = 0; i < N; ++i) largest_number = max(largest_number, fabsf(values[i]));
    largest = bit_cast<std::uint32_t>(largest_number);
  }
  return largest;
}

struct GroupScale {
  /// A float. For e8m0, its exponent field is the stored byte.
  std::uint32_t bits;
  float reciprocal;
  /// Some element may lie past the largest code.
  bool clamps;
};

COHORT_DEVICE float load_amax_bound(const QuantRule& rule) {
  return rule.amax_bound == nullptr ? bit_cast<float>(infinity_bits) : global_load(rule.amax_bound);
}

COHORT_DEVICE GroupScale group_scale(const QuantRule& rule, std::uint32_t magnitude, float bound) {
  const auto amax = bit_cast<float>(magnitude);
  const float kept = max(rule.amax_floor, min(amax, bound));
  float quotient = kept * rule.reciprocal;
  if (rule.divides) [[unlikely]]
    quotient = kept / rule.divisor;
  if (bit_cast<std::uint32_t>(kept) == infinity_bits) quotient = rule.infinite_quotient;

  GroupScale scale{.bits = bit_cast<std::uint32_t>(quotient)};
  if (rule.is_e8m0) {
    const auto field = static_cast<int>((scale.bits + rule.exponent_carry) >> 23U);
    const auto byte = static_cast<std::uint32_t>(max(field - rule.exponent_offset, 0));
    scale.bits = byte << 23U;
    scale.reciprocal = bit_cast<float>((254 - byte) << 23U);
  } else {
    scale.reciprocal = 1.0F / quotient;
  }
  // A reciprocal can carry amax a few units past the largest code, to which it still rounds.
  const bool is_nan = !is_fp8(rule.format) && magnitude > infinity_bits;
  scale.clamps = is_nan || amax * scale.reciprocal > rule.largest * 1.001F;
  if (is_nan) scale.bits = nan_bits;
  return scale;
}

/// `bits` as in GroupScale.
COHORT_DEVICE void store_scale(const QuantRule& rule, void* scales, std::int64_t offset,
                               std::uint32_t bits) {
  if (rule.is_e8m0) {
    global_store(static_cast<std::uint8_t*>(scales) + offset,
                 static_cast<std::uint8_t>(bits >> 23U));
  } else {
    global_store(static_cast<std::uint32_t*>(scales) + offset, bits);
  }
}

/// The values in units of the scale, none past the largest code. Zeros under a NaN scale.
template <class T, int N>
COHORT_DEVICE Packed<float, N> apply_scale(const QuantRule& rule, const GroupScale& scale,
                                           const Packed<T, N>& values) {
  Packed<float, N> scaled;
  if (rule.divides && !rule.is_e8m0) [[unlikely]] {
    const auto divisor = bit_cast<float>(scale.bits);
    COHORT_UNROLL
    for (int i = 0; i < N; ++i) scaled.words[i] = bit_cast<std::uint32_t>(values[i] / divisor);
  } else {
    COHORT_UNROLL
    for (int i = 0; i < N; ++i) {
      scaled.words[i] = bit_cast<std::uint32_t>(values[i] * scale.reciprocal);
    }
  }
  if (scale.clamps) [[unlikely]] {
    COHORT_UNROLL
    for (int i = 0; i < N; ++i) {
      // By comparison: min, max and med3 would turn a NaN into a number.
      const float value = scaled[i];
      const float clamped = fabsf(value) > rule.largest ? copysignf(rule.largest, value) : value;
      scaled.words[i] = bit_cast<std::uint32_t>(clamped);
    }
    if (!is_fp8(rule.format) && scale.bits == nan_bits) scaled = {};
  }
  return scaled;
}

/// The codes of values / scale, by the conversions that divide by a power of two themselves.
template <CodeFormat format, class T, int N>
COHORT_DEVICE Words<N / 4> convert_scaled(const Packed<T, N>& values, float scale) {
  constexpr int eight = Packed<T, 8>::word_count;
  Words<N / 4> codes{};
  COHORT_UNROLL
  for (int i = 0; i < N / 8; ++i) {
    const Words<2> part = narrow_scaled<format, T>(slice<eight>(values.words, i * eight), scale);
    if constexpr (format == CodeFormat::e2m1) {
      codes[i] = part[0];
    } else {
      codes[2 * i] = part[0];
      codes[(2 * i) + 1] = part[1];
    }
  }
  return codes;
}

template <CodeFormat format, int N>
COHORT_DEVICE Words<N / 4> convert_to_fp8(const Packed<float, N>& values) {
  Words<N / 4> codes{};
  COHORT_UNROLL
  for (int i = 0; i < N; i += 4) {
    if constexpr (has_fp8_convert(format)) {
      codes[i / 4] = narrow_to_fp8<format>(values[i], values[i + 1], values[i + 2], values[i + 3]);
    } else {
      COHORT_UNROLL
      for (int j = 0; j < 4; ++j) codes[i / 4] |= encode_fp8<format>(values[i + j]) << (8 * j);
    }
  }
  return codes;
}

template <int N>
COHORT_DEVICE Words<N / 4> convert_to_fp4(const Packed<float, N>& values) {
  Words<N / 4> codes{};
  COHORT_UNROLL
  for (int i = 0; i < N; i += 8) {
    std::uint32_t magnitudes = 0;
    std::uint32_t signs = 0;
    COHORT_UNROLL
    for (int j = 7; j >= 0; --j) {
      magnitudes = (magnitudes * 16) + e2m1_magnitude(values[i + j]);
      signs = (signs << 4U) | (values.words[i + j] >> 28U);
    }
    codes[i / 8] = magnitudes | (signs & 0x88888888U);
  }
  return codes;
}

template <int N>
COHORT_DEVICE Words<N / 4> convert_to_int8(const Packed<float, N>& values, bool truncates) {
  Words<N / 4> codes{};
  COHORT_UNROLL
  for (int i = 0; i < N; ++i) {
    const auto code = static_cast<int>(truncates ? values[i] : rintf(values[i]));
    codes[i / 4] |= (static_cast<std::uint32_t>(code) & 0xffU) << (i % 4 * 8);
  }
  return codes;
}

/// The codes of N values, N a multiple of 8, as memory holds them. fp4 fills the first half.
template <class T, int N>
COHORT_DEVICE Words<N / 4> encode(const QuantRule& rule, const GroupScale& scale,
                                  const Packed<T, N>& values) {
  using enum CodeFormat;
  if constexpr (has_scaled_convert(e4m3)) {
    // From this scale up a subnormal value becomes zero, whether or not the hardware flushes it.
    constexpr std::uint32_t least_scale = 32U << 23U;
    if (rule.is_e8m0 && !scale.clamps && scale.bits >= least_scale) {
      const auto power = bit_cast<float>(scale.bits);
      if (rule.format == e4m3) return convert_scaled<e4m3>(values, power);
      if (rule.format == e2m1) return convert_scaled<e2m1>(values, power);
      if (rule.format == e5m2) return convert_scaled<e5m2>(values, power);
    }
  }
  const Packed<float, N> scaled = apply_scale(rule, scale, values);
  if (rule.format == e4m3) return convert_to_fp8<e4m3>(scaled);
  if (rule.format == e4m3_fnuz) return convert_to_fp8<e4m3_fnuz>(scaled);
  if (rule.format == e5m2) return convert_to_fp8<e5m2>(scaled);
  if (rule.format == e5m2_fnuz) return convert_to_fp8<e5m2_fnuz>(scaled);
  if (rule.format == int8) return convert_to_int8(scaled, rule.truncates);
  if constexpr (has_scaled_convert(e2m1)) {
    return convert_scaled<e2m1>(scaled, 1.0F);
  } else {
    return convert_to_fp4(scaled);
  }
}

}  // namespace cohort::detail
