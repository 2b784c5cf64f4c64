// Widening in the order of wgmma's register operand: of each eight values, a lane needs only the
// pair that its place among four lanes names.
#pragma once

#include <cstdint>

#include "cohort/arch/widen.hpp"

namespace cohort::detail {

/// `widen` takes one word for a group: its scale's bits times `scale_weight`, plus its zero point
/// times `zero_weight`, plus `base`. That is made once for all lanes, in two multiply-adds.
template <class T, class Code, class Scale>
struct PairWidener {
  /// Whether `widen` needs the zero point beside that word.
  static constexpr bool needs_zero = std::is_same_v<Code, int4x2>;
  static constexpr std::uint32_t scale_weight = 1;
  static constexpr std::uint32_t zero_weight = 0;
  static constexpr std::uint32_t base = 0;
  /// Unless 0, `widen` has a faster form for words up to this.
  static constexpr std::uint32_t most_small = 0;

  /// As Widener's (codes, part)[pair].
  template <bool is_small>
  COHORT_DEVICE static std::uint32_t widen(const Chunk& codes, int part, int pair,
                                           std::uint32_t packed, std::uint32_t zero) {
    Chunk first{};
    if constexpr (is_4bit<Code>) {
      first[0] = permute_bytes(codes[part], 0, pair);
    } else {
      first[0] = permute_bytes(codes[2 * part], codes[(2 * part) + 1], 0x10 + (0x22 * pair));
    }
    return Widener<T, Code, Scale>(packed, zero)(first, 0)[0];
  }
};

/// One half of a word in both halves. ptxas folds this into the instruction that uses it.
template <bool is_high>
COHORT_DEVICE std::uint32_t in_both_halves(std::uint32_t word) {
  std::uint16_t halves[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(word));
  asm("mov.b32 %0, {%1, %1};" : "=r"(word) : "h"(halves[is_high ? 1 : 0]));
  return word;
}

template <class T>
struct PairWidener<T, int4x2, T> {
  static constexpr bool needs_zero = false;
  static constexpr std::uint32_t scale_weight = 1;
  static constexpr std::uint32_t zero_weight = 1U << 16U;
  static constexpr std::uint32_t base = int4_anchor<T> * zero_weight;
  static constexpr std::uint32_t most_small = 0;

  template <bool is_small>
  COHORT_DEVICE static std::uint32_t widen(const Chunk& codes, int part, int pair,
                                           std::uint32_t packed, std::uint32_t /*zero*/) {
    return scale_int4_pair<T>(permute_bytes(codes[part], 0, 0x4440 + pair) * 0x1001U,
                              in_both_halves<true>(packed), in_both_halves<false>(packed));
  }
};

/// By the two factors of Widener<bf16, fp4x2, e8m0>.
template <>
struct PairWidener<bf16, fp4x2, e8m0> {
  static constexpr bool needs_zero = false;
  static constexpr std::uint32_t base = MxFactors::first(0);
  static constexpr std::uint32_t scale_weight = MxFactors::first(1) - base;
  static constexpr std::uint32_t zero_weight = 0;
  static constexpr std::uint32_t most_small = MxFactors::first(MxFactors::most_small_bits);

  template <bool is_small>
  COHORT_DEVICE static std::uint32_t widen(const Chunk& codes, int part, int pair,
                                           std::uint32_t packed, std::uint32_t /*zero*/) {
    // Each half gets a code at the top of its low byte, and copies of the sign above it.
    const std::uint32_t bits =
        permute_bytes(codes[part] * 16, codes[part], 0xc480 + (0x1111 * pair)) * 4;
    const std::uint32_t first = in_both_halves<false>(is_small ? packed : min(packed, +most_small));
    const std::uint32_t small = multiply_pairs<bf16>(bits & MxFactors::code_bits, first);
    return is_small ? small
                    : multiply_pairs<bf16>(
                          small, MxFactors::rest((packed - base) / scale_weight) * both_halves);
  }
};

/// Through bf16, which holds exactly every product that f16 does not round to zero.
template <>
struct PairWidener<f16, fp4x2, e8m0> : PairWidener<bf16, fp4x2, e8m0> {
  /// A second form of the main loop would spill registers.
  static constexpr std::uint32_t most_small = 0;

  template <bool is_small>
  COHORT_DEVICE static std::uint32_t widen(const Chunk& codes, int part, int pair,
                                           std::uint32_t packed, std::uint32_t zero) {
    const std::uint32_t exact =
        PairWidener<bf16, fp4x2, e8m0>::widen<false>(codes, part, pair, packed, zero);
    return narrow_products<f16>(bit_cast<float>(exact << 16U),
                                bit_cast<float>(exact & 0xffff0000U));
  }
};

}  // namespace cohort::detail
