// What a GEMM's `In` may be: f16, bf16, an fp8 type, std::int8_t, or one of the pairs below.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/scales.hpp"
#include "cohort/core/small_float.hpp"

namespace cohort {

/// Two fp8 types. Like a single 8-bit type, it takes optional fp32 scales that are applied after
/// the sum: Grouping::per_row or per_matrix.
template <class A, class B>
struct Mixed;

/// 8-bit operands whose fp32 scales are applied to each 128-deep partial sum. Either side's may be
/// absent, per_128, per_block, per_row or per_matrix.
template <class A, class B = A>
struct BlockScaled;

/// fp8 or fp4x2 operands with an e8m0 scale for every 32 values, in any ScaleLayout. An fp4x2
/// operand is contiguous along an even K, and its strides count bytes.
template <class A, class B = A>
struct MxScaled;

/// A is T, f16 or bf16. B holds codes: fp4x2, int4x2, std::int8_t or an fp8 type. Each code is
/// multiplied by its scale, of any Grouping, and rounded to T on its way to the matrix unit. Scale
/// is e8m0 for fp4x2, and otherwise T or float. 4-bit codes lie as MxScaled's do.
template <class T, class Code,
          class Scale =
              std::conditional_t<std::is_same_v<Code, fp4x2>, e8m0,
                                 std::conditional_t<std::is_same_v<Code, int4x2>, T, float>>>
struct WeightOnly;

namespace detail {

enum class Scaling : std::uint8_t { after_sum, block, mx, weight_only };

template <class T>
inline constexpr bool is_4bit = std::is_same_v<T, fp4x2> || std::is_same_v<T, int4x2>;

template <class TypeA, class TypeB, Scaling how, class ScaleType = float>
struct OperandPair {
  using A = TypeA;
  using B = TypeB;
  using Scale = ScaleType;
  static constexpr Scaling scaling = how;
};

template <class In>
struct Operands : OperandPair<In, In, Scaling::after_sum> {};
template <class A, class B>
struct Operands<Mixed<A, B>> : OperandPair<A, B, Scaling::after_sum> {};
template <class A, class B>
struct Operands<BlockScaled<A, B>> : OperandPair<A, B, Scaling::block> {};
template <class A, class B>
struct Operands<MxScaled<A, B>> : OperandPair<A, B, Scaling::mx, e8m0> {};
template <class T, class Code, class Scale>
struct Operands<WeightOnly<T, Code, Scale>> : OperandPair<T, Code, Scaling::weight_only, Scale> {};

template <class In>
using ElementOfA = typename Operands<In>::A;
template <class In>
using ElementOfB = typename Operands<In>::B;
template <class In>
using ScalesOf = Scales<const typename Operands<In>::Scale>;

}  // namespace detail
}  // namespace cohort
