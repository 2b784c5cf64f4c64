// Unaligned operands that reach the fast loaders through the workspace.
#include <vector>

#include "support/random.hpp"
#include "test/gemm/harness.hpp"

namespace cohort::test {
namespace {

class GemmRealigned : public DeviceTest {
 protected:
  /// Enough products for the copies to pay.
  static GemmProblem problem_of(GemmMode mode, GroupShape shape) {
    const std::int64_t scale = support::is_emulator() ? 1 : 4;
    shape.n = 200 * scale;
    return {.mode = mode, .groups = groups_of({130 * scale, 0, 61}, shape), .unused_rows = 2};
  }
};

TEST_F(GemmRealigned, ByAnyLengthStrideOrAddress) {
  for (const GemmMode mode : {GemmMode::ragged_m, GemmMode::masked}) {
    GemmProblem shifted = problem_of(mode, {.k = 192});
    shifted.b_placement = {.misalignment = 2, .guarded = false};
    GemmProblem spaced = problem_of(mode, {.k = 192});
    spaced.group_stride = (spaced.groups[0].n * 192) + 4;
    for (const GemmProblem& problem :
         {problem_of(mode, {.k = 193}), problem_of(mode, {.k = 194}),
          problem_of(mode, {.k = 192, .a_stride = 195}), shifted, spaced}) {
      EXPECT_NE(loader_for(problem), Loader::element) << describe(problem);
      EXPECT_TRUE(runs_right(problem));
    }
  }
}

TEST_F(GemmRealigned, SoIsAWeightGradient) {
  GemmProblem problem{.mode = GemmMode::ragged_k,
                      .kind = weight_gradient_kind,
                      .groups = groups_of_depths({301, 0, 270}, {.m = 264, .n = 248}),
                      .kbatch = support::is_emulator() ? 2 : 1};
  if (!support::is_emulator())
    problem.groups = groups_of_depths({901, 0, 570}, {.m = 520, .n = 760});
  problem.a_placement.misalignment = 2;
  EXPECT_NE(loader_for(problem), Loader::element);
  EXPECT_TRUE(runs_right(problem));
}

TEST_F(GemmRealigned, LinesAcrossKMayEndInsideAChunk) {
  const std::int64_t scale = support::is_emulator() ? 1 : 4;
  const GroupShape odd{.m = (264 * scale) + 3, .n = (248 * scale) + 1, .k = 301 * scale};
  for (const Layout a : both_layouts) {
    for (const Layout b : both_layouts) {
      const GemmKind kind{ElementType::bf16, ElementType::bf16, a, b};
      std::vector<GemmMode> modes{GemmMode::list};
      if (a == Layout::row_major) modes.push_back(GemmMode::ragged_m);
      if (a == Layout::column_major && b == Layout::row_major) modes.push_back(GemmMode::ragged_k);
      for (const GemmMode mode : modes) {
        const GemmProblem problem{.mode = mode, .kind = kind, .groups = {odd, odd}};
        EXPECT_NE(loader_for(problem), Loader::element) << describe(problem);
        EXPECT_TRUE(sample_is_right(problem, 7));
      }
    }
  }
}

// More copies than one launch makes, and more groups than one launch describes on AMD.
TEST_F(GemmRealigned, AListCopiesOnlyWhatItMust) {
  const std::int64_t scale = support::is_emulator() ? 1 : 4;
  support::Random random(40);
  GemmProblem problem{.kbatch = 2};
  for (int i = 0; i < 60; ++i) {
    GroupShape group{random.between(1, 70 * scale), random.between(1, 130 * scale),
                     random.pick({0, 7, 131, 192, 192, 250})};
    if (random.one_in(9)) group.m = 0;
    if (random.one_in(3)) (random.one_in(2) ? group.a_stride : group.b_stride) = group.k + 3;
    problem.groups.push_back(group);
  }
  EXPECT_NE(loader_for(problem), Loader::element);
  const GemmTrial trial(problem);
  const support::Graph graph = trial.capture();
  graph.replay(trial.stream);
  EXPECT_TRUE(trial.is_right());

  GemmProblem one_odd = problem_of(GemmMode::list, {.k = 192});
  const std::size_t aligned_bytes = GemmTrial(one_odd).workspace.bytes();
  GroupShape& last = one_odd.groups.back();
  last.a_stride = 193;
  const std::size_t copy_bytes = 2 * last.m * last.k;
  EXPECT_NEAR(GemmTrial(one_odd).workspace.bytes(), aligned_bytes + copy_bytes, 256);
}

TEST_F(GemmRealigned, WithoutRoomForTheCopiesItRunsInPlace) {
  const GemmTrial trial(problem_of(GemmMode::ragged_m, {.k = 193}));
  ASSERT_GT(trial.workspace.bytes(), 0U);
  ASSERT_TRUE(trial.operands.call.run({trial.workspace.data(), 16}, trial.stream));
  EXPECT_TRUE(trial.is_right());
  EXPECT_TRUE(support::is_poison(trial.workspace.download()));
}

}  // namespace
}  // namespace cohort::test
