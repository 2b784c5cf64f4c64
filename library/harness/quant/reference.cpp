#include "quant/reference.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace cohort::quant::reference {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

struct Format {
  int mantissa_bits;
  unsigned sign_bit;
  bool is_fnuz;
  /// The finite values from zero up, indexed by code.
  std::vector<double> values;
};

Format make_format(int mantissa_bits, int bias, unsigned top_code, unsigned sign_bit, bool fnuz) {
  Format format{mantissa_bits, sign_bit, fnuz, {}};
  const unsigned steps = 1U << mantissa_bits;
  for (unsigned code = 0; code <= top_code; ++code) {
    const int exponent = static_cast<int>(code / steps);
    const double fraction = static_cast<double>(code % steps) / steps;
    format.values.push_back(exponent == 0 ? std::ldexp(fraction, 1 - bias)
                                          : std::ldexp(1 + fraction, exponent - bias));
  }
  return format;
}

/// int8 is listed for its magnitudes, 0 to 127.
const Format& format_of(CodeType type) {
  static const std::array<Format, 6> formats = {
      make_format(3, 7, 0x7e, 0x80, false),  make_format(2, 15, 0x7b, 0x80, false),
      make_format(3, 8, 0x7f, 0x80, true),   make_format(2, 16, 0x7f, 0x80, true),
      make_format(7, -6, 0x7f, 0x80, false), make_format(1, 1, 0x7, 0x8, false)};
  return formats[static_cast<int>(type)];
}

bool has_nan(CodeType type) { return type != CodeType::int8 && type != CodeType::fp4; }

double largest_code(const Problem& problem) {
  const double chosen = problem.recipe.largest_code;
  return chosen != 0 ? chosen : format_of(problem.code).values.back();
}

/// Rounds to fp32.
double fl(double value) { return static_cast<float>(value); }

/// The exponent of the e8m0 scale, before it is limited to the format's range.
double scale_exponent(const Problem& problem, double amax, double quotient) {
  const auto floor_log2 = [](double value) { return std::logb(value); };
  // A subnormal float rounds up to the least normal one.
  const auto ceil_log2 = [](double value) {
    const double below = std::logb(value);
    return value == 0 ? below : std::max(std::exp2(below) == value ? below : below + 1, -126.0);
  };
  const double p = floor_log2(largest_code(problem));
  switch (problem.recipe.rounding) {
    case ScaleRounding::down:
      return floor_log2(fl(amax / std::exp2(p)));
    case ScaleRounding::up:
      return ceil_log2(quotient);
    case ScaleRounding::even: {
      const double half_step =
          std::exp2(floor_log2(amax) - format_of(problem.code).mantissa_bits - 1);
      return floor_log2(amax + half_step) - p;
    }
    default:
      return ceil_log2(fl(amax / std::exp2(p)));
  }
}

std::int64_t up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace

double code_value(CodeType type, unsigned code) {
  if (type == CodeType::int8) return code < 128 ? code : code - 256.0;
  const Format& format = format_of(type);
  if (format.is_fnuz && code == format.sign_bit) return nan;
  const unsigned magnitude = code % format.sign_bit;
  const double sign = code >= format.sign_bit ? -1 : 1;
  if (magnitude < format.values.size()) return sign * format.values[magnitude];
  return type == CodeType::bf8 && magnitude == 0x7c ? sign * infinity : nan;
}

unsigned nearest_code(CodeType type, double value) {
  const Format& format = format_of(type);
  if (std::isnan(value)) {
    if (!has_nan(type)) return 0;
    return format.is_fnuz ? 0x80 : 0x7f;
  }
  const std::vector<double>& values = format.values;
  const double magnitude = std::min(std::abs(value), values.back());
  auto code = static_cast<unsigned>(std::ranges::lower_bound(values, magnitude) - values.begin());
  if (code > 0) {
    const double midpoint = (values[code - 1] + values[code]) / 2;
    if (magnitude < midpoint || (magnitude == midpoint && code % 2 == 1)) --code;
  }
  if (!std::signbit(value)) return code;
  if (type == CodeType::int8) return (256 - code) % 256;
  return format.is_fnuz && code == 0 ? 0 : code + format.sign_bit;
}

double scale_value(ScaleKind kind, std::uint32_t stored) {
  if (kind == ScaleKind::fp32) return std::bit_cast<float>(stored);
  return stored == 255 ? nan : std::ldexp(1.0, static_cast<int>(stored) - 127);
}

double fold_amax(const Problem& problem, double amax, double value) {
  if (std::isnan(value)) return has_nan(problem.code) ? amax : nan;
  return std::abs(value) > amax ? std::abs(value) : amax;
}

std::uint32_t scale_for(const Problem& problem, double amax) {
  const bool is_fp32 = problem.scale == ScaleKind::fp32;
  if (std::isnan(amax)) return is_fp32 ? 0x7fc00000U : 255;
  const double top = largest_code(problem);
  if (problem.amax_bound && amax > *problem.amax_bound) amax = *problem.amax_bound;
  amax = std::max<double>(amax, problem.recipe.amax_floor);
  if (std::isinf(amax)) {
    const double exponent = 128 - std::logb(top);
    return is_fp32 ? std::bit_cast<std::uint32_t>(static_cast<float>(std::exp2(exponent)))
                   : static_cast<std::uint32_t>(exponent + 127);
  }

  const double quotient = fl(problem.recipe.divide ? amax / top : amax * fl(1 / top));
  if (is_fp32) return std::bit_cast<std::uint32_t>(static_cast<float>(quotient));
  return static_cast<std::uint32_t>(std::max(scale_exponent(problem, amax, quotient) + 127, 0.0));
}

unsigned code_for(const Problem& problem, double value, std::uint32_t stored_scale) {
  const double scale = scale_value(problem.scale, stored_scale);
  const double top = largest_code(problem);
  double scaled = fl(problem.recipe.divide ? value / scale : value * fl(1 / scale));
  if (std::abs(scaled) > top) scaled = std::copysign(top, scaled);
  return nearest_code(problem.code, problem.recipe.truncate ? std::trunc(scaled) : scaled);
}

Bracket gated_silu(support::ElementType type, double gate, double up) {
  const double sigmoid = 1 / (1 + std::exp(-gate));
  const double exact = gate * sigmoid * up;
  if (!std::isfinite(exact)) return {exact, exact};
  // The exponent's own rounding grows with the gate. Products below fp32's range lose their bits.
  const double relative = (2 * std::clamp(-gate, 0.0, 100.0) + 12) * 0x1p-24;
  const double error =
      (std::abs(exact) * relative) + (exact == 0 ? 0 : (std::abs(up) + 1) * 0x1p-149);
  const double inner = sigmoid < 0x1p-125 ? 0 : std::max(std::abs(exact) - error, 0.0);
  return {support::round_to(type, std::copysign(inner, exact)),
          support::round_to(type, std::copysign(std::abs(exact) + error, exact))};
}

ScalePlacement::ScalePlacement(const Problem& problem) : layout_(problem.layout) {
  if (problem.grouping == Grouping::per_32) group_cols_ = 32;
  if (problem.grouping == Grouping::per_64) group_cols_ = 64;
  if (problem.grouping == Grouping::per_row) group_cols_ = std::max<std::int64_t>(problem.cols, 1);
  if (problem.grouping == Grouping::per_block) band_rows_ = 128;
  padded_rows_ = rows_ = bands(problem.rows);
  padded_cols_ = cols_ = up(problem.cols, group_cols_) / group_cols_;
  if (layout_ == ScaleLayout::padded_columns) padded_rows_ = up(rows_, 4);
  if (layout_ == ScaleLayout::mx_shuffled || layout_ == ScaleLayout::aiter_mx_shuffled) {
    padded_rows_ = up(rows_, 256);
    padded_cols_ = up(cols_, 8);
  }
  if (layout_ == ScaleLayout::mx_n32k4) {
    padded_rows_ = up(rows_, 32);
    padded_cols_ = up(cols_, 4);
  }
}

std::int64_t ScalePlacement::bands(std::int64_t rows) const {
  return up(rows, band_rows_) / band_rows_;
}

std::int64_t ScalePlacement::offset(std::int64_t r, std::int64_t j, std::int64_t live_rows) const {
  switch (layout_) {
    case ScaleLayout::row_major:
      return r * cols_ + j;
    case ScaleLayout::transposed:
      return j * bands(live_rows) + r;
    case ScaleLayout::padded_columns:
    case ScaleLayout::column_major:
      return j * padded_rows_ + r;
    case ScaleLayout::mx_shuffled:
    case ScaleLayout::aiter_mx_shuffled:
      return r / 32 * 32 * padded_cols_ + j / 8 * 256 + j % 4 * 64 + r % 16 * 4 + j / 4 % 2 * 2 +
             r / 16 % 2;
    default:
      return r / 32 * 32 * padded_cols_ + j / 4 * 128 + r % 32 * 4 + j % 4;
  }
}

std::int64_t ScalePlacement::padded_rows(std::int64_t expert, std::int64_t experts) const {
  if (layout_ != ScaleLayout::aiter_mx_shuffled) return padded_rows_;
  return expert + 1 < experts ? rows_ : up(experts * rows_, 256) - expert * rows_;
}

std::int64_t ScalePlacement::size(std::int64_t experts) const {
  if (layout_ != ScaleLayout::aiter_mx_shuffled) return experts * size();
  return up(experts * rows_, 256) * padded_cols_;
}

std::int64_t ScalePlacement::offset(std::int64_t expert, std::int64_t r, std::int64_t j,
                                    std::int64_t live_rows) const {
  if (layout_ == ScaleLayout::aiter_mx_shuffled) return offset(expert * rows_ + r, j, live_rows);
  return expert * size() + offset(r, j, live_rows);
}

}  // namespace cohort::quant::reference
