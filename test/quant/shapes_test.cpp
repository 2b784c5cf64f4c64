// Sizes, strides, layouts and live rows.
#include <gtest/gtest.h>

#include "cases.hpp"
#include "test/support/device_test.hpp"

namespace cohort::quant {
namespace {

using Shapes = test::DeviceTest;
using LargeShapes = test::LargeDeviceTest;
using enum Grouping;
using enum ScaleLayout;

constexpr Grouping groupings[] = {per_32, per_64, per_128, per_row, per_block};

TEST_F(Shapes, RowCounts) {
  for (const std::int64_t rows : {1, 127, 128, 4096}) {
    expect_right({.rows = rows, .cols = 128});
    expect_right({.rows = rows, .cols = 256, .scale = ScaleKind::e8m0, .layout = transposed});
    expect_right({.rows = rows,
                  .cols = 64,
                  .code = CodeType::fp4,
                  .scale = ScaleKind::e8m0,
                  .grouping = per_32,
                  .layout = mx_shuffled});
  }
}

TEST_F(Shapes, EveryMixInEveryGrouping) {
  for (const ElementType type : input_types) {
    for (const auto& [code, scale] : mixes()) {
      for (const Grouping grouping : groupings) {
        const Problem problem{.rows = 3,
                              .cols = 176,
                              .type = type,
                              .code = code,
                              .scale = scale,
                              .grouping = grouping};
        EXPECT_EQ(expect_right(problem, unguarded).check_dequantize(), "") << problem.describe();
      }
    }
  }
}

TEST_F(Shapes, AitersStackIsOneTallMatrixAndCohortsIsEachExpertAlone) {
  for (const std::int64_t rows : {2880, 37}) {
    Problem problem{.rows = rows,
                    .cols = 32,
                    .experts = 3,
                    .code = CodeType::fp4,
                    .scale = ScaleKind::e8m0,
                    .grouping = per_32,
                    .layout = aiter_mx_shuffled};
    const std::vector<double> x = varied_values(problem, 1);
    const Tensors aiters = expect_right(problem, x, unguarded);
    EXPECT_EQ(aiters.check_dequantize(), "");
    problem.layout = mx_shuffled;
    const std::vector<std::uint32_t> cohorts = expect_right(problem, x).scales();

    problem.experts = 1;
    const std::vector<double> last(x.end() - (rows * 32), x.end());
    EXPECT_TRUE(std::ranges::equal(std::span(cohorts).subspan(cohorts.size() / 3 * 2),
                                   expect_right(problem, last).scales()));
    problem.rows = 3 * rows;
    EXPECT_TRUE(aiters.scales() == expect_right(problem, x).scales());
  }
}

TEST_F(Shapes, TiledScalesHaveAllTheirPaddingWritten) {
  for (const ScaleLayout layout : {mx_shuffled, mx_n32k4}) {
    const Tensors tensors = expect_right({.rows = 5,
                                          .cols = 96,
                                          .code = CodeType::fp4,
                                          .scale = ScaleKind::e8m0,
                                          .grouping = per_32,
                                          .layout = layout});
    const std::vector<std::uint32_t> scales = tensors.scales();
    EXPECT_EQ(scales.size(), layout == mx_shuffled ? 256U * 8 : 32U * 4);
    EXPECT_EQ(std::ranges::count(scales, 0xffU), 0);
    EXPECT_GE(std::ranges::count(scales, 0x7fU), std::ssize(scales) - 15);
  }
}

TEST_F(Shapes, RowsOfEveryTeamWidth) {
  for (const std::int64_t cols : {1, 17, 64, 250, 512, 1000, 2048, 4096, 9001}) {
    expect_right({.rows = 11, .cols = cols, .grouping = per_row});
  }
}

TEST_F(Shapes, WeightBlocks) {
  for (const ScaleLayout layout : {row_major, transposed}) {
    const Problem problem{
        .rows = 130, .cols = 272, .experts = 2, .grouping = per_block, .layout = layout};
    // Each block gets a maximum of its own, in a row and column of its own.
    std::vector<double> x = varied_values(problem, 4);
    support::Random random(5);
    for (int peak = 0; peak < 24; ++peak) x[random.between(0, std::ssize(x) - 1)] = 100 + peak;
    EXPECT_EQ(expect_right(problem, x).check_dequantize(), "");
  }
}

TEST_F(Shapes, LiveRowsAreClamped) {
  for (const Grouping grouping : groupings) {
    for (const ScaleLayout layout : {row_major, transposed, padded_columns, column_major}) {
      const Problem problem{.rows = 7,
                            .cols = 160,
                            .experts = 6,
                            .grouping = grouping,
                            .layout = layout,
                            .live_counts = {0, 1, -2147483647, 3, 4, 2147483647},
                            .live_factor = 2};
      EXPECT_EQ(expect_right(problem).check_dequantize(), "") << problem.describe();
    }
  }
}

TEST_F(Shapes, DeadRowsNeedNotExist) {
  for (const Grouping grouping : groupings) {
    Tensors tensors(
        {.rows = 3, .cols = 256, .grouping = grouping, .layout = transposed, .live_counts = {3}},
        unguarded);
    tensors.fill_random(6);
    Problem claimed = tensors.problem();
    claimed.rows = 1 << 24;
    ASSERT_TRUE(quantize(claimed, tensors.pointers()));
    EXPECT_EQ(tensors.check(), "");
  }
}

TEST_F(Shapes, AGraphFollowsTheCountOnTheDevice) {
  Tensors tensors({.rows = 100, .cols = 256, .layout = transposed, .live_counts = {0}});
  tensors.fill_random(7);
  const support::DeviceStream stream;
  const support::Graph graph(stream, [&] { tensors.quantize(stream.handle()); });
  for (const std::int32_t count : {37, 0, 100, 1}) {
    tensors.set_live_counts({count});
    tensors.poison_results();
    graph.replay(stream);
    EXPECT_EQ(tensors.check(), "") << count;
  }
}

TEST_F(Shapes, OffsetsPast32Bits) {
  const support::Placement sparse{.sparse = true};
  for (const Grouping grouping : {per_128, per_row}) {
    const Tensors tensors = expect_right({.rows = 3,
                                          .cols = 256,
                                          .experts = 2,
                                          .grouping = grouping,
                                          .x_stride = 1 << 29,
                                          .q_stride = 1 << 30},
                                         {sparse, sparse});
    EXPECT_EQ(tensors.check_dequantize(), "");
  }
}

Problem random_problem(support::Random& random) {
  const auto [code, scale] = mixes()[random.between(0, 9)];
  Problem problem{.rows = random.between(1, random.one_in(8) ? 140 : 12),
                  .cols = random.one_in(3) ? random.between(1, 300) : 16 * random.between(1, 24),
                  .experts = random.pick({1, 1, 3}),
                  .type = input_types[random.between(0, 2)],
                  .code = code,
                  .scale = scale,
                  .grouping = groupings[random.between(0, 4)],
                  .layout = random.pick({row_major, transposed, padded_columns, column_major}),
                  .gated_silu = random.one_in(4)};
  if (scale == ScaleKind::e8m0) {
    problem.recipe.rounding = roundings[random.between(0, 3)];
    if (problem.grouping == per_32 && !random.one_in(3)) {
      problem.layout = random.pick({mx_shuffled, mx_n32k4, aiter_mx_shuffled});
    }
  }
  problem.recipe.divide = random.one_in(4);
  problem.recipe.truncate = code == CodeType::int8 && random.one_in(2);
  if (random.one_in(6)) problem.recipe.largest_code = code == CodeType::fp4 ? 4 : 112;
  if (random.one_in(6)) problem.recipe.amax_floor = 0.3F;
  if (random.one_in(6)) problem.amax_bound = 1.7F;
  if (random.one_in(3)) problem.x_stride = problem.x_cols() + random.pick({1, 8, 16});
  if (random.one_in(3)) problem.q_stride = problem.q_cols() + random.pick({1, 8, 16});
  if (random.one_in(3)) {
    problem.live_factor = random.pick({1, 1, 3});
    for (int expert = 0; expert < problem.experts; ++expert) {
      problem.live_counts.push_back(static_cast<std::int32_t>(random.between(0, problem.rows)));
    }
  }
  return problem;
}

TEST_F(Shapes, RandomProblems) {
  support::Random random(8);
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    const Problem problem = random_problem(random);
    Placements placements = random.one_in(2) ? unguarded : Placements{};
    if (random.one_in(8)) placements.x.misalignment = support::size_of(problem.type);
    if (random.one_in(8)) placements.q.misalignment = random.pick({1, 4, 8});
    const Tensors tensors = expect_right(problem, varied_values(problem, round), placements);
    EXPECT_EQ(tensors.check_dequantize(), "") << problem.describe();
  }
}

TEST_F(LargeShapes, ProblemsThatFillTheDevice) {
  support::Random random(9);
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    Problem problem = random_problem(random);
    problem.rows = random.between(30000, 60000);
    for (std::int32_t& count : problem.live_counts) count *= 2000;
    Tensors tensors(problem);
    tensors.fill_random(round);
    tensors.quantize();
    EXPECT_EQ(tensors.check(1 << 17), "") << problem.describe();
  }
}

TEST_F(LargeShapes, EachCallSeesWhatTheOneBeforeWrote) {
  // On NVIDIA a kernel starts, and prefetches, before the one before it has ended.
  for (const std::int64_t rows : {8, 2000}) {
    const Problem problem{.rows = rows, .cols = 4096};
    Tensors source(problem);
    source.fill_random(11);
    const Tensors chained(problem);
    Pointers to_chained = source.pointers();
    to_chained.values = chained.pointers().values;
    const support::DeviceStream stream;
    const support::Graph graph(stream, [&] {
      source.quantize(stream.handle());
      EXPECT_TRUE(dequantize(problem, to_chained, stream.handle()));
      chained.quantize(stream.handle());
    });
    graph.replay(stream);
    EXPECT_EQ(chained.check(), "");
    EXPECT_EQ(chained.q_row(rows - 1), source.q_row(rows - 1));
  }
}

TEST_F(LargeShapes, MoreThan2To31Elements) {
  for (const Grouping grouping : {per_128, per_row, per_block}) {
    Tensors tensors({.rows = 300001,
                     .cols = 7168,
                     .scale = ScaleKind::e8m0,
                     .grouping = grouping,
                     .layout = transposed});
    tensors.fill_random(10);
    tensors.quantize();
    EXPECT_EQ(tensors.check(1 << 21), "");
    EXPECT_EQ(tensors.check_dequantize(1 << 21), "");
  }
}

}  // namespace
}  // namespace cohort::quant
