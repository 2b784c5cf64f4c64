#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/scales.hpp"
#include "cohort/epilogue/quantize.hpp"

namespace cohort::detail {

/// The arithmetic of cohort::Quantize for a kernel of your own, with the target's conversion
/// instructions. Make it on the host, and pass it among the kernel's parameters.
template <class Code, class Scale = float>
class Quantizer {
  static constexpr CodeFormat format = CodeFormatOf<Code>::value;
  static constexpr bool is_e8m0 = std::is_same_v<Scale, e8m0>;
  static_assert(ScaleType<Scale> && takes_scales(format, is_e8m0),
                "scales are float or cohort::e8m0; int8 takes only float, and fp4 only e8m0");

 public:
  /// With the default recipe.
  Quantizer() : rule_(make_rule({}, format, is_e8m0)) {}

  Status set_recipe(const QuantRecipe& recipe) {
    COHORT_DETAIL_TRY(check_recipe(recipe, format, is_e8m0));
    rule_ = make_rule(recipe, format, is_e8m0);
    return {};
  }

  /// Of a lane's values, as bits that compare like integers. Take the largest over the group.
  template <class T, int N>
  COHORT_DEVICE std::uint32_t amax(const Packed<T, N>& values) const {
    return largest_magnitude(rule(), values);
  }

  COHORT_DEVICE GroupScale scale(std::uint32_t amax) const {
    return group_scale(rule(), amax, load_amax_bound(rule_));
  }

  /// N is a multiple of 8, and `codes` is aligned to their size or to 16 bytes.
  template <class T, int N>
  COHORT_DEVICE void store_codes(Code* codes, const GroupScale& scale,
                                 const Packed<T, N>& values) const {
    store_words(codes,
                slice<N / (format == CodeFormat::e2m1 ? 8 : 4)>(encode(rule(), scale, values), 0));
  }

  COHORT_DEVICE void store_scale(Scale* address, const GroupScale& scale) const {
    detail::store_scale(rule(), address, 0, scale.bits);
  }

 private:
  /// The rule with its formats as compile-time constants, so that the other branches fall away.
  COHORT_DEVICE QuantRule rule() const {
    QuantRule fixed = rule_;
    fixed.format = format;
    fixed.is_e8m0 = is_e8m0;
    return fixed;
  }

  QuantRule rule_;
};

}  // namespace cohort::detail
