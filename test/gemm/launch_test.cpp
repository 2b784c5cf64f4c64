// What a launch promises: the same bits every time, graph capture, and safety across threads.
#include <future>

#include "support/error.hpp"
#include "test/gemm/harness.hpp"
#include "test/gemm/random_problem.hpp"
#include "test/support/emulator_settings.hpp"

namespace cohort::test {
namespace {

using GemmLaunch = DeviceTest;

TEST_F(GemmLaunch, GivesTheSameBitsInAnyOrderOfBlocksAndWaves) {
  for (const Config& config : harness::device_gemm_configs()) {
    // An fp32 result shows a change in the order of additions that rounding would hide.
    GemmTrial trial({.mode = GemmMode::ragged_m,
                     .kind = {ElementType::bf16, ElementType::f32},
                     .groups = groups_of({33, 7}, {.n = 40, .k = 328}),
                     .kbatch = 3,
                     .config = config});
    ASSERT_TRUE(trial.runs_right());
    const std::vector<std::byte> first = trial.result_bits();
    for (int run = 0; run < (support::is_emulator() ? 2 : 20); ++run) {
      set_emulator_seed(100 + run);
      trial.operands.e.buffer.poison();
      support::check(trial.enqueue());
      ASSERT_TRUE(trial.result_bits() == first) << describe(trial.problem);
    }
  }
}

TEST_F(GemmLaunch, AGraphOutlivesTheHostsList) {
  GemmTrial trial(
      {.groups = std::vector<GroupShape>(support::is_emulator() ? 70 : 700, {2, 8, 8})});
  const support::Graph graph = trial.capture();
  trial.list().groups.clear();
  graph.replay(trial.stream);
  EXPECT_TRUE(trial.is_right());
}

TEST_F(GemmLaunch, AGraphReadsTheGroupEndsAtEachReplay) {
  GemmTrial trial(
      {.mode = GemmMode::ragged_m, .groups = groups_of({30, 0, 11}, {.n = 24, .k = 72})});
  const auto final_ends = trial.operands.group_table.download<std::int32_t>();
  trial.operands.group_table.upload(std::vector<std::int32_t>{1, 20, 22});
  const support::Graph graph = trial.capture();
  graph.replay(trial.stream);
  ASSERT_FALSE(trial.is_right());

  trial.operands.group_table.upload(final_ends);
  graph.replay(trial.stream);
  EXPECT_TRUE(trial.is_right());
}

TEST_F(GemmLaunch, CallsOnOneStreamMayShareAWorkspace) {
  const GemmProblem problem{.groups = {{40, 24, 264}, {8, 72, 136}}, .kbatch = 2};
  const GemmTrial first(problem, 1);
  const GemmTrial second(problem, 2);
  for (const GemmTrial* trial : {&first, &second, &first, &second}) {
    support::check(trial->operands.call.run(first.workspace.workspace(), first.stream));
  }
  EXPECT_TRUE(first.is_right());
  EXPECT_TRUE(second.is_right());
}

TEST_F(GemmLaunch, ThreadsWithTheirOwnStreamsDoNotDisturbEachOther) {
  const auto work = [](int thread) {
    support::Random random(thread);
    for (int i = 0; i < (support::is_emulator() ? 2 : 10); ++i) {
      const Alignment alignment = random.pick({Alignment::full, Alignment::full, Alignment::none});
      const GemmProblem problem = random_problem({}, both_modes.at(i % 2), alignment, random);
      EXPECT_TRUE(runs_right(problem, random.bits()));
    }
  };
  std::array<std::future<void>, 4> threads;
  for (int i = 0; i < std::ssize(threads); ++i) {
    threads.at(i) = std::async(std::launch::async, work, i);
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace
}  // namespace cohort::test
