// MFMA and WMMA as one atom: a 16x16 product that is 64 bytes deep.
//
// Lane l holds line l % 16 of each operand, and of that line the chunks l / 16 and, with 32 lanes,
// l / 16 + 2. Where that takes several instructions, K is permuted alike in both operands.
#pragma once

#include <type_traits>

#include "cohort/arch/amd/memory.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

inline constexpr int atom_side = 16;
inline constexpr int atom_bytes = 64;

template <Target target>
using Fragment = Vector<Chunk, 64 / wave_size(target)>;

/// Lane l holds row l % 16 of the product, from column (l / 16) x the vector's length on.
template <Target target>
using AtomAccumulators = Native<float, atom_side * atom_side / wave_size(target)>;

template <class Part, class Whole>
COHORT_DEVICE Part part_of(const Whole& whole, int index) {
  struct Parts {
    Part values[sizeof(Whole) / sizeof(Part)];
  };
  return bit_cast<Parts>(whole).values[index];
}

/// B is the instruction's first operand, so that a lane's accumulators are adjacent in a row of E.
template <Target target, class T>
COHORT_DEVICE AtomAccumulators<target> multiply_atom(const Fragment<target>& a,
                                                     const Fragment<target>& b,
                                                     AtomAccumulators<target> acc) {
  using Value = std::conditional_t<std::is_same_v<T, f16>, _Float16, __bf16>;
  if constexpr (std::is_same_v<T, float>) {
    using Part = std::conditional_t<target == Target::gfx1250, Native<float, 2>, float>;
    COHORT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const auto x = part_of<Part>(b, i);
      const auto y = part_of<Part>(a, i);
      if constexpr (target == Target::gfx1250) {
        acc = __builtin_amdgcn_wmma_f32_16x16x4_f32(false, x, false, y, 0, acc, false, false);
      } else {
        acc = __builtin_amdgcn_mfma_f32_16x16x4f32(x, y, acc, 0, 0, 0);
      }
    }
    return acc;
  } else if constexpr (target == Target::gfx942) {
    using Part = Native<std::conditional_t<std::is_same_v<T, f16>, _Float16, short>, 4>;
    COHORT_UNROLL
    for (int i = 0; i < 2; ++i) {
      const auto x = part_of<Part>(b, i);
      const auto y = part_of<Part>(a, i);
      if constexpr (std::is_same_v<T, f16>) {
        acc = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, acc, 0, 0, 0);
      } else {
        acc = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, acc, 0, 0, 0);
      }
    }
    return acc;
  } else {
    using Operand = Native<Value, sizeof(a) / sizeof(Value)>;
    const auto x = bit_cast<Operand>(b);
    const auto y = bit_cast<Operand>(a);
    if constexpr (target == Target::gfx950 && std::is_same_v<T, f16>) {
      return __builtin_amdgcn_mfma_f32_16x16x32_f16(x, y, acc, 0, 0, 0);
    } else if constexpr (target == Target::gfx950) {
      return __builtin_amdgcn_mfma_f32_16x16x32_bf16(x, y, acc, 0, 0, 0);
    } else if constexpr (std::is_same_v<T, f16>) {
      return __builtin_amdgcn_wmma_f32_16x16x32_f16(false, x, false, y, 0, acc, false, false);
    } else {
      return __builtin_amdgcn_wmma_f32_16x16x32_bf16(false, x, false, y, 0, acc, false, false);
    }
  }
}

/// The parameter is restrict for the reason given at shared_load.
template <Target target, class Half>
COHORT_DEVICE Half read_transposed(LdsPointer<Half> __restrict__ address) {
  if constexpr (target == Target::gfx950) {
    return __builtin_amdgcn_ds_read_tr16_b64_v4i16(address);
  } else {
    return __builtin_amdgcn_ds_load_tr16_b128_v8i16(address);
  }
}

/// Reads a fragment of 16-bit values whose rows, not whose depths, are adjacent in LDS.
/// `offset(row, depth)` locates an element of the atom.
template <Target target, class Offset>
COHORT_DEVICE Fragment<target> load_transposed(int lane, const Offset& offset) {
  static_assert(target != Target::gfx942, "gfx942 has no transposing read");
  using Half = Native<short, sizeof(Fragment<target>) / 4>;
  const int group = lane / 16;
  Vector<Half, 2> halves;
  COHORT_UNROLL
  for (int i = 0; i < 2; ++i) {
    const int at = target == Target::gfx950
                       ? offset(4 * (lane % 4), (8 * group) + (4 * i) + (lane % 16 / 4))
                       : offset(lane & 8, (16 * i) + (8 * group) + (lane % 8));
    halves[i] = read_transposed<target, Half>(lds_pointer<Half>(at));
  }
  return bit_cast<Fragment<target>>(halves);
}

}  // namespace cohort::detail
