// What a caller says about preparing weights. Plain C++: it needs no GPU compiler.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/small_float.hpp"
#include "cohort/core/unset.hpp"

namespace cohort {

/// Reorders a stack of [n, k] weights into what a GEMM reads as Layout::preshuffled.
///
/// This is a stored format and never changes. Rows are padded with zeros to R bytes, a multiple of
/// 16, and a matrix with rows of zeros to a multiple of 16. Byte j of row i then lies at
/// (i / 16) * 16 R + (j / 16) * 256 + (i % 16) * 16 + j % 16. The groups follow each other.
template <class T>
struct Preshuffle {
  const T* weights = nullptr;
  /// Room for preshuffled_bytes(). It must not overlap the weights.
  T* shuffled = nullptr;
  std::int64_t groups = 1;
  std::int64_t n = detail::unset;
  /// For fp4x2, an even number of values.
  std::int64_t k = detail::unset;
  /// Objects of type T from one row to the next, and from one group to the next; 0 means packed.
  std::int64_t stride = 0;
  std::int64_t group_stride = 0;
};

/// Turns OCP fp8 codes and their scales into FNUZ ones of the same values. A finite code keeps its
/// bits, which halves it, and a scale is doubled. -0 becomes 0; NaN and infinity become NaN.
///
/// Ocp is fp8_e4m3 or fp8_e5m2, and Scale is float or e8m0. Layouts do not matter. Each output is
/// either its input's own memory or apart from it.
template <class Ocp, class Scale = float>
struct ConvertToFnuz {
  static_assert(std::is_same_v<Ocp, fp8_e4m3> || std::is_same_v<Ocp, fp8_e5m2>,
                "ConvertToFnuz reads cohort::fp8_e4m3 or cohort::fp8_e5m2");
  static_assert(std::is_same_v<Scale, float> || std::is_same_v<Scale, e8m0>,
                "ConvertToFnuz takes float or cohort::e8m0 scales");
  using Fnuz = std::conditional_t<std::is_same_v<Ocp, fp8_e4m3>, fp8_e4m3_fnuz, fp8_e5m2_fnuz>;

  const Ocp* codes = nullptr;
  Fnuz* fnuz_codes = nullptr;
  std::int64_t code_count = detail::unset;
  const Scale* scales = nullptr;
  Scale* fnuz_scales = nullptr;
  std::int64_t scale_count = detail::unset;
};

}  // namespace cohort
