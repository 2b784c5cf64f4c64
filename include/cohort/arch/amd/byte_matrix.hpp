// MFMA and WMMA on 8- and 4-bit operands: a 16x16 product that is 128 values deep.
//
// Lane l holds line l % 16 of each operand. With g groups of 16 lanes, its chunk p is the line's
// chunk g p + l / 16. As in multiply_atom, B is the instruction's first operand.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/amd/matrix.hpp"
#include "cohort/core/config.hpp"
#include "cohort/core/small_float.hpp"
#include "cohort/core/with_constant.hpp"

namespace cohort::detail {

template <Target target, class T>
using Line = Vector<Chunk, line_bytes<T> / wave_size(target)>;

/// gfx942's product of 32 FNUZ values. Lane l holds values 8 (l / 16) to 8 (l / 16) + 7.
template <CodeFormat a_format, CodeFormat b_format>
COHORT_DEVICE Native<float, 4> multiply_fnuz(std::int64_t a, std::int64_t b, Native<float, 4> acc) {
  if constexpr (a_format != CodeFormat::e5m2 && a_format != CodeFormat::e5m2_fnuz) {
    if constexpr (b_format != CodeFormat::e5m2 && b_format != CodeFormat::e5m2_fnuz) {
      return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(b, a, acc, 0, 0, 0);
    } else {
      return __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8(b, a, acc, 0, 0, 0);
    }
  } else if constexpr (b_format != CodeFormat::e5m2 && b_format != CodeFormat::e5m2_fnuz) {
    return __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(b, a, acc, 0, 0, 0);
  } else {
    return __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(b, a, acc, 0, 0, 0);
  }
}

/// The instructions' number for a format.
template <class T>
inline constexpr int format_code =
    CodeFormatOf<T>::value == CodeFormat::e2m1 ? 4
                                               : static_cast<int>(!is_e4m3(CodeFormatOf<T>::value));

/// An operand register of the mixed-format instructions, of which fp4 fills the first half.
template <Target target, class T>
COHORT_DEVICE auto wide_operand(const Line<target, T>& line) {
  constexpr int words = step_bytes * 4 / wave_size(target);
  Native<int, words> operand = 0;
  COHORT_UNROLL
  for (int i = 0; i < static_cast<int>(sizeof line / 4); ++i) {
    operand[i] = static_cast<int>(line[i / 4][i % 4]);
  }
  return operand;
}

/// On gfx950, byte `select` of the word is for MX block l / 16 of the lane's line. On gfx1250 the
/// words of one half of the wave hold the scales of all four blocks, and `select` names that half.
struct ScaleOperand {
  std::uint32_t word;
  int select;  ///< Known once loops are unrolled.
};

template <Target target, class A, class B, int selects = 1>
COHORT_DEVICE AtomAccumulators<target> multiply_scaled(const Line<target, A>& a,
                                                       const Line<target, B>& b,
                                                       ScaleOperand a_scales, ScaleOperand b_scales,
                                                       AtomAccumulators<target> acc) {
  const auto x = wide_operand<target, B>(b);
  const auto y = wide_operand<target, A>(a);
  // A scalar register or a constant would be read differently, and clang does not always know it.
  const int x_scales = pin_to_vgpr(static_cast<int>(b_scales.word));
  const int y_scales = pin_to_vgpr(static_cast<int>(a_scales.word));
  const int both = (a_scales.select * selects) + b_scales.select;
  return with_constant<0, (selects * selects) - 1>(both, [&](auto immediate) {
    constexpr int x_select = decltype(immediate)::value % selects;
    constexpr int y_select = decltype(immediate)::value / selects;
    if constexpr (target == Target::gfx950) {
      return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
          x, y, acc, format_code<B>, format_code<A>, x_select, x_scales, y_select, y_scales);
    } else {
      return __builtin_amdgcn_wmma_scale_f32_16x16x128_f8f6f4(format_code<B>, x, format_code<A>, y,
                                                              0, acc, x_select, 0, x_scales,
                                                              y_select, 0, y_scales, false, false);
    }
  });
}

/// For the target's own fp8 formats.
template <Target target, class A, class B>
COHORT_DEVICE AtomAccumulators<target> multiply_fp8(const Line<target, A>& a,
                                                    const Line<target, B>& b,
                                                    AtomAccumulators<target> acc) {
  if constexpr (target == Target::gfx942) {
    COHORT_UNROLL
    for (int i = 0; i < 4; ++i) {
      acc = multiply_fnuz<CodeFormatOf<A>::value, CodeFormatOf<B>::value>(
          part_of<std::int64_t>(a, i), part_of<std::int64_t>(b, i), acc);
    }
    return acc;
  } else if constexpr (target == Target::gfx950) {
    // Only the scaled instruction has the full nominal rate, so it gets scales of 1.
    constexpr ScaleOperand ones{0x7f7f7f7fU, 0};
    return multiply_scaled<target, A, B>(a, b, ones, ones, acc);
  } else {
    return __builtin_amdgcn_wmma_f32_16x16x128_f8f6f4(format_code<B>, wide_operand<target, B>(b),
                                                      format_code<A>, wide_operand<target, A>(a), 0,
                                                      acc);
  }
}

template <Target target>
using AtomIntegers = Native<int, sizeof(AtomAccumulators<target>) / 4>;

/// The sums wrap.
template <Target target>
COHORT_DEVICE AtomIntegers<target> multiply_int8(const Line<target, std::int8_t>& a,
                                                 const Line<target, std::int8_t>& b,
                                                 AtomIntegers<target> acc) {
  using Part =
      std::conditional_t<target == Target::gfx942, std::int64_t, Native<int, sizeof a / 8>>;
  COHORT_UNROLL
  for (int i = 0; i < static_cast<int>(sizeof a / sizeof(Part)); ++i) {
    const auto x = part_of<Part>(b, i);
    const auto y = part_of<Part>(a, i);
    if constexpr (target == Target::gfx942) {
      acc = __builtin_amdgcn_mfma_i32_16x16x32_i8(x, y, acc, 0, 0, 0);
    } else if constexpr (target == Target::gfx950) {
      acc = __builtin_amdgcn_mfma_i32_16x16x64_i8(x, y, acc, 0, 0, 0);
    } else {
      constexpr bool is_signed = true;
      acc = __builtin_amdgcn_wmma_i32_16x16x64_iu8(is_signed, x, is_signed, y, acc, false, false);
    }
  }
  return acc;
}

}  // namespace cohort::detail
