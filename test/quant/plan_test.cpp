#include <gtest/gtest.h>

#include "cases.hpp"

namespace cohort::quant {
namespace {

using enum detail::QuantKernel;

/// With 1024 SIMDs. At 64 groups a row, a row is one wide block or two staged ones.
detail::QuantPlan on_gfx1250(std::int64_t rows, ScaleLayout layout) {
  return plan_for({.rows = rows, .cols = 8192, .layout = layout}, Target::gfx1250, 256);
}

std::pair<detail::QuantKernel, int> launch_of(const detail::QuantPlan& plan) {
  return {plan.kernel, plan.grid.threads};
}

TEST(Plan, Gfx1250GoesWideFromOneBlockPerSimd) {
  EXPECT_EQ(launch_of(on_gfx1250(1023, ScaleLayout::row_major)), std::pair(plain, 64));
  EXPECT_EQ(launch_of(on_gfx1250(1024, ScaleLayout::row_major)), std::pair(plain, 256));
  EXPECT_EQ(launch_of(on_gfx1250(65536, ScaleLayout::row_major)), std::pair(plain, 256));
  EXPECT_FALSE(on_gfx1250(65536, ScaleLayout::row_major).grid.by_columns);
}

TEST(Plan, Gfx1250GoesDownColumnsOfTransposedScales) {
  for (const ScaleLayout layout : {ScaleLayout::transposed, ScaleLayout::padded_columns}) {
    EXPECT_TRUE(on_gfx1250(1, layout).grid.by_columns);
    EXPECT_EQ(launch_of(on_gfx1250(255, layout)), std::pair(plain, 64));
    EXPECT_EQ(launch_of(on_gfx1250(256, layout)), std::pair(plain, 256));
    EXPECT_EQ(launch_of(on_gfx1250(4064, layout)), std::pair(plain, 256));
    EXPECT_EQ(launch_of(on_gfx1250(4096, layout)), std::pair(staged, 64));
  }
}

TEST(Plan, NoOtherTargetInheritsGfx1250sTuning) {
  for (const Target target : {Target::gfx942, Target::gfx950, Target::sm_90}) {
    const auto plan =
        plan_for({.rows = 65536, .cols = 8192, .layout = ScaleLayout::transposed}, target, 256);
    EXPECT_EQ(plan.kernel, plain);
    EXPECT_FALSE(plan.grid.by_columns);
  }
}

TEST(Plan, OnlyPackedLiveValuesArePrefetchedAhead) {
  const auto looks_ahead = [](const Problem& problem) {
    return plan_for(problem, Target::sm_90, 100).grid.lookahead != 0;
  };
  EXPECT_TRUE(looks_ahead({.rows = 4096, .cols = 4096}));
  EXPECT_FALSE(looks_ahead({.rows = 4096, .cols = 4096, .x_stride = 8192}));
  EXPECT_FALSE(looks_ahead({.rows = 4096, .cols = 4096, .live_counts = {0}}));
  EXPECT_FALSE(looks_ahead({.rows = 4096, .cols = 4112}));
}

TEST(Plan, TheGridDoesNotGrowWithRowsThatMayBeDead) {
  const auto blocks = [](std::int64_t rows) {
    return plan_for({.rows = rows, .cols = 8192, .live_counts = {0}}, Target::sm_90, 100).blocks;
  };
  EXPECT_LE(blocks(1 << 20), 16 * 100);
  EXPECT_EQ(blocks(1 << 20), blocks(1 << 14));
}

TEST(Plan, TheLargestGridIsOneThatHipLaunches) {
  const Problem problem{.rows = 1 << 24, .cols = 2048, .experts = 1 << 10};
  EXPECT_LT(std::int64_t{plan_for(problem, Target::gfx950, 256).blocks} * 256,
            std::int64_t{1} << 32);
}

}  // namespace
}  // namespace cohort::quant
