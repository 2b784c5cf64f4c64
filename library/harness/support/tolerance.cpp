#include "support/tolerance.hpp"

#include <algorithm>

namespace cohort::support {

double hopper_fp8_error(const ReferenceSum& sum) {
  const auto partial_terms = static_cast<double>(std::min<std::int64_t>(sum.terms, 128));
  return 0x1p-13 * ((8 * sum.magnitude) + (partial_terms / 2 * std::abs(sum.value)));
}

double tolerance(ElementType out, const ReferenceSum& sum) {
  if (sum.magnitude == 0) return 0;
  const auto terms = static_cast<double>(sum.terms);
  // Errors of mixed sign grow with the root of the length. Matrix units truncate, so errors also
  // add up in proportion to the length where the terms have one sign.
  const double scatter = (8 + (2 * std::sqrt(terms))) * sum.magnitude;
  const double drift = terms / 2 * std::abs(sum.value);
  const double accumulation =
      (unit_roundoff(ElementType::f32) * (scatter + drift)) + sum.extra_error;
  return accumulation + (unit_roundoff(out) * (std::abs(sum.value) + accumulation)) +
         least_subnormal(out);
}

bool agrees(double result, ElementType out, const ReferenceSum& sum) {
  if (std::isnan(sum.value)) return std::isnan(result);
  if (std::isinf(sum.value)) return result == sum.value;
  const double allowed = tolerance(out, sum);
  if (std::isinf(result))
    return result == round_to(out, sum.value + std::copysign(allowed, result));
  return std::abs(result - sum.value) <= allowed;
}

}  // namespace cohort::support
