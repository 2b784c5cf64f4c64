// Inputs on which grouped GEMMs are known to fail in the field.
#include <algorithm>
#include <cmath>
#include <limits>

#include "test/gemm/harness.hpp"
#include "test/support/emulator_settings.hpp"

namespace cohort::test {
namespace {

using GemmEdge = DeviceTest;

TEST_F(GemmEdge, WithoutKEveryGroupIsZeroAndInputsMayBeNull) {
  for (const GemmMode mode : both_modes) {
    for (const std::int64_t stride : {0, 1}) {
      for (const int kbatch : {1, 3}) {
        const GemmTrial trial({.mode = mode,
                               .groups = groups_of({40, 40, 40}, {0, 72, 0, stride, stride}),
                               .kbatch = kbatch});
        ASSERT_EQ(trial.operands.a.groups[0].data, nullptr);
        ASSERT_EQ(trial.operands.b.groups[0].data, nullptr);
        EXPECT_TRUE(trial.runs_right());
      }
    }
  }
}

TEST_F(GemmEdge, AGroupWithoutKBetweenOthersIsZero) {
  for (const int kbatch : {1, 2}) {
    EXPECT_TRUE(
        runs_right({.groups = {{40, 72, 192}, {40, 72, 0}, {40, 72, 64}}, .kbatch = kbatch}));
  }
}

TEST_F(GemmEdge, ProblemsWithoutResultsSucceed) {
  EXPECT_TRUE(runs_right({}));
  for (const GemmMode mode : both_modes) {
    EXPECT_TRUE(runs_right({.mode = mode, .groups = groups_of({0, 0}, {.n = 16, .k = 16})}));
    EXPECT_TRUE(runs_right({.mode = mode, .groups = groups_of({5, 9}, {.n = 0, .k = 16})}));
  }
}

TEST_F(GemmEdge, RowsAfterTheLastGroupStayUntouchedOrAreZeroed) {
  for (const bool zero : {false, true}) {
    for (const int kbatch : {1, 2}) {
      for (const std::int64_t k : {136, 77}) {
        // The harness leaves A's unused rows NaN.
        EXPECT_TRUE(runs_right({.mode = GemmMode::ragged_m,
                                .groups = groups_of({20, 31, 19}, {.n = 40, .k = k}),
                                .kbatch = kbatch,
                                .persistent = kbatch == 1,
                                .unused_rows = 26,
                                .zero_unused_rows = zero}));
      }
    }
  }
}

TEST_F(GemmEdge, UnusedRowsAreZeroedWhenNoGroupHasRows) {
  const GemmProblem problem{.mode = GemmMode::ragged_m,
                            .groups = groups_of({0, 0}, {.n = 24, .k = 16}),
                            .unused_rows = 300,
                            .zero_unused_rows = true};
  EXPECT_TRUE(runs_right(problem));

  GemmTrial no_groups(problem);
  no_groups.ragged().groups = 0;
  no_groups.ragged().row_ends = nullptr;
  no_groups.ragged().b = nullptr;
  EXPECT_TRUE(no_groups.runs_right());
}

TEST_F(GemmEdge, GroupEndsOutOfOrderOrRangeAreClamped) {
  using Limits = std::numeric_limits<std::int32_t>;
  constexpr std::int32_t max_rows = 96;
  std::vector<std::int32_t> falls_in_a_later_wave(70, 10);
  falls_in_a_later_wave[3] = 50;
  falls_in_a_later_wave.back() = 60;
  const std::vector<std::vector<std::int32_t>> cases{
      {50, 20, 70}, {-5, 30, -1, 40},     {30, 97, 1000}, {Limits::min(), 7, Limits::max(), 9},
      {-1, -2},     falls_in_a_later_wave};
  for (const std::vector<std::int32_t>& ends : cases) {
    SCOPED_TRACE(testing::PrintToString(ends));
    std::vector<std::int64_t> rows;
    std::int32_t reached = 0;
    for (const std::int32_t end : ends) {
      rows.push_back(std::clamp(end, reached, max_rows) - reached);
      reached = std::clamp(end, reached, max_rows);
    }
    for (const int kbatch : {1, 2}) {
      GemmTrial trial({.mode = GemmMode::ragged_m,
                       .groups = groups_of(rows, {.n = 24, .k = 72}),
                       .kbatch = kbatch,
                       .persistent = kbatch == 1,
                       .unused_rows = max_rows - reached,
                       .zero_unused_rows = kbatch == 1,
                       .a_placement = {.guarded = false}});
      trial.operands.group_table.upload(ends);
      EXPECT_TRUE(trial.runs_right());
    }
  }
}

TEST_F(GemmEdge, KTailsInEveryLayout) {
  for (const Layout a_layout : both_layouts) {
    for (const Layout b_layout : both_layouts) {
      for (const GemmMode mode : both_modes) {
        for (const std::int64_t k : {1, 31, 65, 1025}) {
          EXPECT_TRUE(runs_right({.mode = mode,
                                  .kind = {.a_layout = a_layout, .b_layout = b_layout},
                                  .groups = {{64, 64, k}}}));
        }
      }
    }
  }
}

TEST_F(GemmEdge, SplitKWithPaddedStrides) {
  for (const GemmMode mode : both_modes) {
    for (const int kbatch : {1, 2, 3, 7}) {
      EXPECT_TRUE(runs_right(
          {.mode = mode,
           .groups = groups_of({70, 200}, {.n = 96, .k = 640, .a_stride = 643, .e_stride = 101}),
           .kbatch = kbatch}));
    }
  }
}

TEST_F(GemmEdge, MoreSplitsThanKHasSteps) {
  for (const GemmMode mode : both_modes) {
    EXPECT_TRUE(
        runs_right({.mode = mode, .groups = groups_of({9, 4}, {.n = 16, .k = 8}), .kbatch = 6}));
  }
}

TEST_F(GemmEdge, InfinityAndNanStayInTheirOwnRowsAndColumns) {
  for (const GemmMode mode : both_modes) {
    const GemmTrial trial({.mode = mode, .groups = groups_of({5, 6}, {.n = 24, .k = 40})});
    const auto plant = [](const support::DeviceMatrix& matrix, double value) {
      std::vector<double> values = matrix.download();
      values.front() = value;
      matrix.upload(values);
    };
    plant(trial.operands.a.groups[1], std::numeric_limits<double>::infinity());
    plant(trial.operands.b.groups[1].slice_rows(1, 1), std::nan(""));
    EXPECT_TRUE(trial.runs_right());
  }
}

/// Six lines 2^29 elements apart: the last starts past 2^31 elements and 2^32 bytes.
class GemmWideStride : public DeviceTest {
 protected:
  static constexpr std::int64_t wide = std::int64_t{1} << 29;
  static constexpr support::Placement sparse{.sparse = true};

  /// Lets the library choose, then pins each configuration that takes such a stride.
  void expect_right_in_every_configuration(GemmProblem problem) {
    set_emulator_memory(std::size_t{16} << 30);
    EXPECT_TRUE(runs_right(problem, ++seed_));
    for (const Config& config : harness::device_gemm_configs()) {
      problem.config = config;
      const GemmTrial trial(problem, ++seed_);
      if (Plan plan{}; config.loader == Loader::element || trial.operands.call.plan(plan)) {
        EXPECT_TRUE(trial.runs_right());
      }
    }
  }

 private:
  // Sparse memory may still hold the last trial's results, so each has data of its own.
  std::uint64_t seed_ = 0;
};

TEST_F(GemmWideStride, InA) {
  for (const GemmMode mode : both_modes) {
    expect_right_in_every_configuration(
        {.mode = mode,
         .groups = groups_of(mode == GemmMode::list ? std::vector<std::int64_t>{6}
                                                    : std::vector<std::int64_t>{5, 1},
                             {.n = 16, .k = 72, .a_stride = wide}),
         .a_placement = sparse});
  }
}

TEST_F(GemmWideStride, InB) {
  expect_right_in_every_configuration(
      {.groups = {{.m = 9, .n = 6, .k = 72, .b_stride = wide}}, .b_placement = sparse});
}

TEST_F(GemmWideStride, InE) {
  for (const int kbatch : {1, 2}) {
    expect_right_in_every_configuration(
        {.mode = GemmMode::ragged_m,
         .groups = groups_of({5, 1}, {.n = 16, .k = 72, .e_stride = wide}),
         .kbatch = kbatch,
         .e_placement = sparse});
  }
}

TEST_F(GemmWideStride, BetweenGroups) {
  expect_right_in_every_configuration({.mode = GemmMode::ragged_m,
                                       .groups = groups_of({1, 0, 0, 0, 2, 3}, {.n = 16, .k = 72}),
                                       .group_stride = wide,
                                       .b_placement = sparse});
}

}  // namespace
}  // namespace cohort::test
