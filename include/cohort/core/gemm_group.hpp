#pragma once

#include <cstdint>

#include "cohort/core/layout.hpp"
#include "cohort/core/operands.hpp"
#include "cohort/core/unset.hpp"

namespace cohort {

/// One E [m, n] = A [m, k] x B [k, n]. Strides are as in GroupedGemm.
template <class In, class Out = In>
struct GemmGroup {
  const detail::ElementOfA<In>* a = nullptr;
  const detail::ElementOfB<In>* b = nullptr;
  Out* e = nullptr;
  std::int64_t m = detail::unset;
  std::int64_t n = detail::unset;
  std::int64_t k = detail::unset;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t e_stride = 0;
  /// For 8- and 4-bit operands: the scales of an [m, k] and an [n, k] matrix.
  detail::ScalesOf<In> a_scales{};
  detail::ScalesOf<In> b_scales{};
};

}  // namespace cohort
