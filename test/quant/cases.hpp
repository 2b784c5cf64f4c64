// What the quantization tests share.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "cohort/op/quant/plan.hpp"
#include "quant/tensors.hpp"
#include "support/random.hpp"

namespace cohort::quant {

using support::ElementType;

inline constexpr ElementType input_types[] = {ElementType::bf16, ElementType::f16,
                                              ElementType::f32};
inline constexpr CodeType fp8_types[] = {CodeType::fp8, CodeType::bf8, CodeType::fp8_fnuz,
                                         CodeType::bf8_fnuz};
inline constexpr ScaleRounding roundings[] = {ScaleRounding::down, ScaleRounding::up,
                                              ScaleRounding::even, ScaleRounding::ceil};

/// Every supported pair of codes and scales.
inline std::vector<std::pair<CodeType, ScaleKind>> mixes() {
  std::vector<std::pair<CodeType, ScaleKind>> all = {{CodeType::int8, ScaleKind::fp32},
                                                     {CodeType::fp4, ScaleKind::e8m0}};
  for (const CodeType code : fp8_types) {
    all.emplace_back(code, ScaleKind::fp32);
    all.emplace_back(code, ScaleKind::e8m0);
  }
  return all;
}

/// Random values whose size changes every 32 columns, so that neighbouring groups differ in scale.
inline std::vector<double> varied_values(const Problem& problem, std::uint64_t seed) {
  support::Random random(seed);
  std::vector<double> x(problem.experts * problem.rows * problem.x_cols());
  double size = 1;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (i % problem.x_cols() % 32 == 0) size = std::exp2(random.between(-8, 4));
    x[i] = random.normal() * size;
  }
  return x;
}

/// Quantizes `x` and compares everything with the reference.
inline Tensors expect_right(const Problem& problem, const std::vector<double>& x,
                            Placements placements = {}) {
  Tensors tensors(problem, placements);
  tensors.upload(x);
  tensors.quantize();
  EXPECT_EQ(tensors.check(), "") << problem.describe();
  return tensors;
}

inline Tensors expect_right(const Problem& problem, Placements placements = {}) {
  return expect_right(problem, varied_values(problem, 1), placements);
}

/// Without guards, the emulator and compute-sanitizer catch any read past a buffer.
inline constexpr Placements unguarded = {.x = {.guarded = false}, .q = {.guarded = false}};

/// The plan for a problem with aligned rows.
inline detail::QuantPlan plan_for(const Problem& problem, Target target, int compute_units) {
  static constexpr std::int32_t unread_count = 0;
  const detail::QuantShape shape{
      .rows = static_cast<int>(problem.rows),
      .cols = static_cast<int>(problem.cols),
      .value_stride = problem.x_pitch(),
      .scales = ScaleMap(problem.grouping, problem.layout, problem.rows, problem.cols),
      .live_counts = problem.live_counts.empty() ? nullptr : &unread_count,
      .is_aligned = true};
  return detail::QuantPlanner(shape, static_cast<int>(problem.experts),
                              static_cast<int>(support::size_of(problem.type)), target,
                              compute_units)
      .quantize(static_cast<detail::CodeFormat>(problem.code),
                problem.gated_silu || problem.recipe.divide);
}

}  // namespace cohort::quant
