// AMD's form of arch/widen.hpp's Widener for fp4.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/amd/convert.hpp"
#include "cohort/arch/amd/wave.hpp"
#include "cohort/core/small_float.hpp"

namespace cohort::detail {

template <class T, class Code, class Scale>
class Widener;

template <class Widen>
struct SmallScales;

template <class T>
COHORT_DEVICE std::uint32_t narrow_products(float low, float high);

#if defined(COHORT_DETAIL_GFX1250)

/// Sources dispute which lane's scale the conversion reads, so it gets ones, and a multiply
/// follows. The whole wave calls it.
template <class T>
class Widener<T, fp4x2, e8m0> {
 public:
  COHORT_DEVICE Widener(std::uint32_t scale_bits, std::uint32_t /*zero*/)
      : scale_(static_cast<float>(e8m0{static_cast<std::uint8_t>(scale_bits)})) {}

  COHORT_DEVICE Chunk operator()(const Chunk& codes, int part) const {
    const Native<float, 8> values =
        __builtin_amdgcn_cvt_scale_pk8_f32_fp4(codes[part], pin_to_vgpr(0x7f7f7f7f), 0) * scale_;
    Chunk result;
    COHORT_UNROLL
    for (int i = 0; i < 4; ++i)
      result[i] = bit_cast<std::uint32_t>(narrow_pair<T>(values[2 * i], values[(2 * i) + 1]));
    return result;
  }

 private:
  float scale_;
};

#else

/// Scales the eight magnitudes once, and then looks the codes up, four at a time.
template <class T>
class Widener<T, fp4x2, e8m0> {
 public:
  COHORT_DEVICE Widener(std::uint32_t scale_bits, std::uint32_t /*zero*/) {
    const auto scale = static_cast<float>(e8m0{static_cast<std::uint8_t>(scale_bits)});
    // A packed multiply by one register would also wait for whatever is loading into the next.
    const float twin = from_here(scale);
    const auto pair = [&](std::uint32_t code) {
      return narrow_products<T>(decode_e2m1(code) * scale, decode_e2m1(code + 1) * twin);
    };
    COHORT_UNROLL
    for (int i = 0; i < 2; ++i) {
      low_bytes_[i] = permute_bytes(pair(4 * i), pair((4 * i) + 2), 0x06040200);
      high_bytes_[i] = permute_bytes(pair(4 * i), pair((4 * i) + 2), 0x07050301);
    }
  }

  COHORT_DEVICE Chunk operator()(const Chunk& codes, int part) const {
    Chunk result;
    COHORT_UNROLL
    for (int i = 0; i < 2; ++i) {
      const std::uint32_t four =
          permute_bytes(codes[part], codes[part] >> 4U, 0x05010400 + (0x02020202 * i));
      const std::uint32_t magnitudes = four & 0x07070707U;
      const std::uint32_t low = permute_bytes(low_bytes_[0], low_bytes_[1], magnitudes);
      const std::uint32_t high =
          permute_bytes(high_bytes_[0], high_bytes_[1], magnitudes) | (four << 4U & 0x80808080U);
      result[2 * i] = permute_bytes(low, high, 0x05010400);
      result[(2 * i) + 1] = permute_bytes(low, high, 0x07030602);
    }
    return result;
  }

 private:
  std::uint32_t low_bytes_[2];
  std::uint32_t high_bytes_[2];
};

#endif

#if defined(COHORT_DETAIL_GFX950)

/// One instruction widens and scales two codes.
template <class T>
class ConvertingWidener {
 public:
  COHORT_DEVICE ConvertingWidener(std::uint32_t scale_bits, std::uint32_t /*zero*/)
      : scale_(bit_cast<float>(scale_bits << 23U)) {}

  COHORT_DEVICE Chunk operator()(const Chunk& codes, int part) const {
    // Clang 21 encodes byte 1 as byte 2 and the reverse, so those are first moved to the ends.
    const std::uint32_t word = codes[part];
    const std::uint32_t turned = word >> 16U | word << 16U;
    return {pair<0>(word), pair<3>(turned), pair<0>(turned), pair<3>(word)};
  }

 private:
  template <int byte>
  COHORT_DEVICE std::uint32_t pair(std::uint32_t word) const {
    if constexpr (std::is_same_v<T, f16>) {
      return bit_cast<std::uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_f16_fp4(word, scale_, byte));
    } else {
      return bit_cast<std::uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(word, scale_, byte));
    }
  }

  float scale_;
};

/// The scales that make every code a normal number. What the instruction does with others is
/// unverified.
template <class T>
struct SmallScales<Widener<T, fp4x2, e8m0>> {
  using Type = ConvertingWidener<T>;
  static constexpr std::uint32_t least_bits = std::is_same_v<T, f16> ? 114 : 2;
  static constexpr std::uint32_t most_bits = std::is_same_v<T, f16> ? 140 : 252;
};

#endif

}  // namespace cohort::detail
