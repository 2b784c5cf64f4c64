// How a group's largest magnitude, amax, becomes its scale, and its elements become codes.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "cohort/core/checks.hpp"
#include "cohort/core/math.hpp"
#include "cohort/core/small_float.hpp"
#include "cohort/core/status.hpp"

namespace cohort {

/// How an e8m0 scale is chosen. Let 2^p be the power of two at or below the largest code.
enum class ScaleRounding : std::uint8_t {
  down,  ///< amax / 2^p, rounded down: the OCP MX rule. The largest elements may saturate.
  up,    ///< amax / largest code, rounded up.
  even,  ///< As `down`, once amax is rounded to the elements' precision. May saturate.
  ceil   ///< amax / 2^p, rounded up.
};

/// The defaults give the bytes of AITER's HIP kernels, except that int8 rounds to nearest even.
struct QuantRecipe {
  /// For e8m0 scales.
  ScaleRounding rounding = ScaleRounding::up;
  /// amax is raised to this, so that a group of zeros has a usable scale.
  float amax_floor = 1e-10F;
  /// The value that amax maps to, such as 224 for fp8_e4m3_fnuz; 0 means the format's largest.
  float largest_code = 0;
  /// Device memory, optional: amax is lowered to this first, and larger elements saturate.
  const float* amax_bound = nullptr;
  /// Divide by the largest code and by the scale, as vLLM does, and not multiply by reciprocals.
  bool divide = false;
  /// Round int8 toward zero, as AITER does.
  bool truncate = false;
};

namespace detail {

/// A recipe, reduced to the constants that a kernel needs.
struct QuantRule {
  CodeFormat format;
  bool is_e8m0;
  bool divides;
  bool truncates;
  const float* amax_bound;
  float amax_floor;
  /// The scale before rounding if amax is infinite. It becomes the least power of two whose product
  /// with the largest code overflows, so that the infinity comes back.
  float infinite_quotient;
  float largest;
  /// The scale before rounding is amax / divisor, or amax * reciprocal.
  float divisor;
  float reciprocal;
  /// An e8m0 byte is the exponent field of that float's bits plus the carry, less the offset.
  std::uint32_t exponent_carry;
  int exponent_offset;
};

class FloatText {
 public:
  explicit FloatText(float value) { std::to_chars(digits_, digits_ + sizeof digits_ - 1, value); }
  operator std::string_view() const { return digits_; }

 private:
  char digits_[24] = {};
};

inline Status check_recipe(const QuantRecipe& recipe, CodeFormat format, bool is_e8m0) {
  if (recipe.rounding > ScaleRounding::ceil) {
    return invalid("recipe.rounding = ", static_cast<int>(recipe.rounding),
                   ": must be a ScaleRounding");
  }
  if (!is_e8m0 && recipe.rounding != ScaleRounding::up) {
    constexpr const char* names[] = {"down", "up", "even", "ceil"};
    return invalid("recipe.rounding = ", names[static_cast<int>(recipe.rounding)],
                   ": only e8m0 scales are rounded");
  }
  if (recipe.truncate && format != CodeFormat::int8) {
    return invalid("recipe.truncate = true: only int8 can be truncated");
  }
  // Both limits keep every scale and its reciprocal finite and away from zero.
  const float least_floor = is_e8m0 ? 0 : 1e-30F;
  if (!std::isfinite(recipe.amax_floor) || recipe.amax_floor < least_floor) {
    return invalid("recipe.amax_floor = ", FloatText(recipe.amax_floor),
                   ": must be finite and at least ", FloatText(least_floor));
  }
  const float code = recipe.largest_code;
  const std::uint32_t dropped = (1U << (23U - mantissa_bits(format))) - 1;
  const bool is_code = code >= 4 && code <= largest_value(format) && code == std::trunc(code) &&
                       (bit_cast<std::uint32_t>(code) & dropped) == 0;
  if (code != 0 && !is_code) {
    return invalid("recipe.largest_code = ", FloatText(code),
                   ": must be 0, or a whole value of the format from 4 to ",
                   FloatText(largest_value(format)));
  }
  if (recipe.amax_bound == nullptr) return {};
  return check_pointer(recipe.amax_bound, "recipe.amax_bound");
}

/// For a recipe that check_recipe accepts.
inline QuantRule make_rule(const QuantRecipe& recipe, CodeFormat format, bool is_e8m0) {
  const float largest = recipe.largest_code == 0 ? largest_value(format) : recipe.largest_code;
  const int exponent = std::ilogb(largest);
  QuantRule rule{.format = format,
                 .is_e8m0 = is_e8m0,
                 .divides = recipe.divide,
                 .truncates = recipe.truncate,
                 .amax_bound = recipe.amax_bound,
                 .amax_floor = std::fabs(recipe.amax_floor),
                 .infinite_quotient = std::ldexp(1.0F, 128 - exponent),
                 .largest = largest,
                 .divisor = largest,
                 .exponent_carry = 0x7fffffU};
  if (recipe.rounding == ScaleRounding::even) {
    rule.divisor = 1;
    rule.infinite_quotient = std::numeric_limits<float>::infinity();
    rule.exponent_carry = 1U << (22U - mantissa_bits(format));
    rule.exponent_offset = exponent;
  } else if (recipe.rounding != ScaleRounding::up) {
    rule.divisor = std::ldexp(1.0F, exponent);
    if (recipe.rounding == ScaleRounding::down) rule.exponent_carry = 0;
  }
  rule.reciprocal = 1 / rule.divisor;
  return rule;
}

}  // namespace detail
}  // namespace cohort
