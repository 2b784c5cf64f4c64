#pragma once

#include <cmath>
#include <cstdint>

#include "support/element.hpp"

namespace cohort::support {

/// A reference's fp64 sum, with what its tolerance depends on.
struct ReferenceSum {
  double value = 0;
  /// The sum of the terms' absolute values.
  double magnitude = 0;
  std::int64_t terms = 0;
  /// What a sum that keeps fewer bits than fp32 may lose besides.
  double extra_error = 0;

  void add(double term) {
    value += term;
    magnitude += std::abs(term);
    ++terms;
  }
};

/// An fp8 instruction of sm_90 truncates what it adds to 13 bits below the leading bit of the sum,
/// and cohort starts a new sum after 128 terms. Errors of mixed sign stay within a few such bits of
/// the terms' magnitude; where the terms have one sign, each loses half a bit of its partial sum.
double hopper_fp8_error(const ReferenceSum& sum);

/// How far from `sum` a result may be that was added up in fp32, in any order, and rounded once to
/// `out`. A sum without terms must be exactly zero.
double tolerance(ElementType out, const ReferenceSum& sum);

/// Within the tolerance; NaN agrees only with NaN, and infinity only with a sum that rounds to it.
bool agrees(double result, ElementType out, const ReferenceSum& sum);

}  // namespace cohort::support
