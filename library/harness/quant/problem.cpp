#include "quant/problem.hpp"

#include <algorithm>

#include "quant/reference.hpp"
#include "support/error.hpp"

namespace cohort::quant {

const char* name(CodeType type) {
  constexpr const char* names[] = {"fp8", "bf8", "fp8_fnuz", "bf8_fnuz", "int8", "fp4"};
  return names[static_cast<int>(type)];
}

std::int64_t Problem::live_rows(std::int64_t expert) const {
  if (live_counts.empty()) return rows;
  return std::clamp<std::int64_t>(std::int64_t{live_counts[expert]} * live_factor, 0, rows);
}

double Problem::traffic() const {
  const reference::ScalePlacement placement(*this);
  const auto row_bytes = static_cast<double>((x_cols() * support::size_of(type)) + q_cols());
  double bytes = 0;
  for (std::int64_t expert = 0; expert < experts; ++expert) {
    const std::int64_t live = live_rows(expert);
    bytes += (static_cast<double>(live) * row_bytes) +
             static_cast<double>(placement.bands(live) * placement.cols() * scale_bytes());
  }
  return bytes;
}

std::string Problem::describe() const {
  constexpr const char* groups[] = {"32", "64", "128", "row", "block"};
  constexpr const char* layouts[] = {"row",      "transposed",        "padded", "mx_shuffled",
                                     "mx_n32k4", "aiter_mx_shuffled", "column"};
  constexpr const char* roundings[] = {"down", "up", "even", "ceil"};
  std::string line =
      support::text("-rows=", rows, " -cols=", cols, " -prec=", name(type), " -out=", name(code),
                    " -group=", groups[static_cast<int>(grouping)],
                    " -scale=", scale == ScaleKind::fp32 ? "fp32" : "e8m0",
                    " -scale_layout=", layouts[static_cast<int>(layout)]);
  const auto add_if = [&line](bool condition, const char* key, const auto& value) {
    if (condition) line += support::text(" -", key, '=', value);
  };
  add_if(scale == ScaleKind::e8m0, "round", roundings[static_cast<int>(recipe.rounding)]);
  add_if(experts != 1, "experts", experts);
  add_if(x_stride != 0, "x_stride", x_stride);
  add_if(q_stride != 0, "q_stride", q_stride);
  for (std::size_t i = 0; i < live_counts.size(); ++i) {
    line += support::text(i == 0 ? " -live_rows=" : ",", live_counts[i]);
  }
  add_if(live_factor != 1, "live_factor", live_factor);
  add_if(recipe.amax_floor != QuantRecipe().amax_floor, "amax_floor", recipe.amax_floor);
  add_if(recipe.largest_code != 0, "largest_code", recipe.largest_code);
  add_if(amax_bound.has_value(), "amax_bound", amax_bound.value_or(0));
  add_if(recipe.divide, "divide", 1);
  add_if(recipe.truncate, "truncate", 1);
  add_if(gated_silu, "silu", 1);
  return line;
}

}  // namespace cohort::quant
