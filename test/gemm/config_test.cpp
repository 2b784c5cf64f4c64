// Every compiled configuration, pinned, and the choice among them.
#include <algorithm>

#include "support/describe.hpp"
#include "test/gemm/harness.hpp"
#include "test/gemm/random_problem.hpp"

namespace cohort::test {
namespace {

using GemmConfig = DeviceTest;

constexpr std::int64_t k_step = 64;

/// A group of column-major A starts at any row, so its alignment is known only on the device.
bool may_need_element_loader(const GemmProblem& problem) {
  return problem.mode == GemmMode::ragged_m && problem.kind.a_layout == Layout::column_major;
}

/// Several tiles with a tail on both axes, and a K loop that wraps round the stages and has a tail.
std::vector<GroupShape> tiles_and_tails(const Config& config) {
  return groups_of({config.tile_m + 24, 0, 8},
                   {.n = config.tile_n + 40, .k = ((config.stages + 1) * k_step) + 24});
}

TEST_F(GemmConfig, TheDeviceHasAFastAndAGeneralConfiguration) {
  const std::vector<Config> configs = harness::device_gemm_configs();
  const auto general = std::ranges::count(configs, Loader::element, &Config::loader);
  EXPECT_GE(general, 1);
  EXPECT_LT(general, std::ssize(configs));
}

TEST_F(GemmConfig, EveryKernelHandlesTilesAndTails) {
  support::Random random(7);
  for (const Config& config : harness::device_gemm_configs()) {
    bool as_list = true;
    for (const GemmKind& kind : harness::compiled_gemm_kinds()) {
      if (std::ranges::count(harness::device_gemm_configs(kind), config) == 0) continue;
      for (const GemmMode mode : both_modes) {
        // The two modes share their kernels, so on the emulator they take turns.
        if (support::is_emulator() && (mode == GemmMode::list) != as_list) continue;
        const GemmProblem problem{.mode = mode,
                                  .kind = kind,
                                  .e_layout = random.pick({both_layouts[0], both_layouts[1]}),
                                  .groups = tiles_and_tails(config),
                                  .persistent = random.one_in(2),
                                  .config = config};
        if (may_need_element_loader(problem)) {
          EXPECT_TRUE(runs_right_or_is_refused(problem));
        } else {
          EXPECT_TRUE(runs_right(problem));
        }
      }
      as_list = !as_list || kind.b_layout == Layout::row_major;
    }
  }
}

TEST_F(GemmConfig, EveryConfigurationSplitsKUnevenly) {
  for (const Config& config : harness::device_gemm_configs()) {
    for (const GemmMode mode : both_modes) {
      EXPECT_TRUE(
          runs_right({.mode = mode,
                      .groups = groups_of({config.tile_m + 3, 1}, {.n = 24, .k = 7 * k_step}),
                      .kbatch = 3,
                      .config = config}));
    }
  }
}

TEST_F(GemmConfig, OddExtentsAreRightOrRefused) {
  for (const Config& config : harness::device_gemm_configs()) {
    for (const GemmKind& kind : harness::compiled_gemm_kinds()) {
      if (kind.in != ElementType::bf16) continue;
      for (const GemmMode mode : both_modes) {
        GemmProblem problem{.mode = mode,
                            .kind = kind,
                            .groups = groups_of({3, 37}, {.n = 45, .k = k_step + 3}),
                            .config = config};
        pad_strides(problem, 8, 1);
        EXPECT_TRUE(runs_right_or_is_refused(problem));
      }
    }
  }
}

// Also makes a persistent block take many tiles in turn, some of them without a K step.
TEST_F(GemmConfig, ListsLongerThanOneParameterBlock) {
  const int count = support::is_emulator() ? 140 : 1300;
  support::Random random(8);
  for (const Config& config : harness::device_gemm_configs()) {
    GemmProblem problem{.config = config};
    for (int i = 0; i < count; ++i) {
      problem.groups.push_back(
          {random.between(0, 5), 8 * random.between(1, 3), random.pick({0, 8, 24, 72})});
    }
    EXPECT_TRUE(runs_right(problem));
  }
}

// On sm_90, blocks then work as twins, which share A where a column of tiles ends and else B.
TEST_F(GemmConfig, GroupsOfAnEvenNumberOfTiles) {
  if (support::device_info().target != Target::sm_90) GTEST_SKIP() << "only sm_90 has twins";
  support::Random random(10);
  for (const Config& config : harness::device_gemm_configs()) {
    // Streams have no twins, and not every kind has them.
    if (config.loader == Loader::stream) continue;
    for (const GemmKind& kind : harness::compiled_gemm_kinds()) {
      GemmProblem problem{.mode = random.pick({both_modes[0], both_modes[1]}),
                          .kind = kind,
                          .groups = groups_of({2408, 0, 8, 328, 64, 4224, 200},
                                              {.n = (4 * config.tile_n) - 24, .k = 200}),
                          .kbatch = random.pick({1, 1, 3}),
                          .persistent = !random.one_in(4),
                          .config = config};
      if (may_need_element_loader(problem)) problem.mode = GemmMode::list;
      if (problem.mode == GemmMode::list) {
        problem.groups.push_back({(2 * config.tile_m) - 8, 3 * config.tile_n, 456});
        problem.groups.push_back({18 * config.tile_m, 8, 0});
      }
      EXPECT_TRUE(runs_right(problem));
    }
  }
}

TEST_F(GemmConfig, MoreRaggedGroupsThanAWaveHasLanes) {
  support::Random random(9);
  std::vector<std::int64_t> rows(support::is_emulator() ? 200 : 1500);
  for (std::int64_t& count : rows) count = random.one_in(4) ? random.between(1, 9) : 0;
  std::fill_n(rows.begin() + 60, 70, 0);  // A whole wave of empty groups.
  rows.back() = 3;
  for (const Config& config : harness::device_gemm_configs()) {
    for (const bool persistent : {true, false}) {
      EXPECT_TRUE(runs_right({.mode = GemmMode::ragged_m,
                              .groups = groups_of(rows, {.n = 16, .k = 16}),
                              .persistent = persistent,
                              .config = config}));
    }
  }
}

TEST_F(GemmConfig, AlignedProblemsTakeAFastLoader) {
  for (const GemmKind& kind : harness::compiled_gemm_kinds()) {
    for (const GemmMode mode : both_modes) {
      const GemmProblem problem{
          .mode = mode, .kind = kind, .groups = groups_of({200, 56}, {.n = 136, .k = 72})};
      if (!may_need_element_loader(problem)) {
        EXPECT_NE(loader_for(problem), Loader::element) << describe(problem);
      }
    }
  }
}

TEST_F(GemmConfig, ThePlanReportsThePinnedConfigurationAndItsWorkspace) {
  for (const Config& config : harness::device_gemm_configs()) {
    const harness::GemmOperands operands(
        {.groups = {{64, 64, 4 * k_step}}, .kbatch = 2, .config = config});
    Plan plan{};
    support::check(operands.call.plan(plan));
    EXPECT_TRUE(plan.config == config) << support::describe(plan.config);
    EXPECT_EQ(plan.workspace_bytes, operands.call.workspace_bytes());
    EXPECT_GE(plan.workspace_bytes, sizeof(float) * 64 * 64);
  }
}

TEST_F(GemmConfig, AConfigurationThatDoesNotFitIsRefused) {
  const Target target = support::device_info().target;
  for (const Config& config : harness::compiled_gemm_configs()) {
    if (config.target == target && config.loader == Loader::element) continue;
    const GemmTrial trial({.groups = {{16, 16, 16}},
                           .config = config,
                           .a_placement = {.misalignment = config.target == target ? 2U : 0U}});
    EXPECT_EQ(trial.enqueue().code(), StatusCode::invalid_argument) << support::describe(config);
    EXPECT_TRUE(trial.wrote_nothing());
  }
}

}  // namespace
}  // namespace cohort::test
