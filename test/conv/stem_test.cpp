// The forward kernel for a network's first layer, which the ordinary call picks by itself.
#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

using ConvStem = DeviceTest;

TEST_F(ConvStem, RandomProblemsMatchTheReference) {
  support::Random random = random_for(700);
  const int rounds = support::is_emulator() ? 24 : 150;
  int taken = 0;
  for (int round = 0; round < rounds; ++round) {
    ConvProblem problem{.type = random.pick({ElementType::f16, ElementType::bf16}),
                        .filter_layout = random.pick({FilterLayout::gkyxc, FilterLayout::gkcyx}),
                        .shape = {.batch = random.between(1, 3) * device_factor(),
                                  .in_channels = random.between(1, 4),
                                  .out_channels = random.pick({8, 24, 32, 40, 64})}};
    ConvShape& shape = problem.shape;
    shape.height = any_axis(30, 7, shape, random);
    shape.width = any_axis(random.one_in(4) ? 300 : 40, 7, shape, random);
    if (random.one_in(2)) {
      problem.x_strides = harness::image_strides(
          harness::packed_strides(harness::x_sizes(shape), ImageLayout::ngchw));
    }
    // Without guards, a read outside the tensor is caught too.
    problem.x_placement = {.misalignment = random.pick({0U, 2U}), .guarded = random.one_in(2)};
    problem.w_placement.guarded = random.one_in(2);
    ConvTrial trial(problem, random.bits());
    if (!trial.takes("stem")) continue;
    // The taps that fill up the last step must not spread these.
    if (random.one_in(2)) ConvTrial::spoil(trial.operands.x, 4);
    ASSERT_TRUE(trial.runs_right());
    ++taken;
  }
  EXPECT_GT(taken, rounds / 2);
}

TEST_F(ConvStem, BlocksTakeSeveralTilesAndNoWorkspace) {
  const ConvTrial trial({.shape = square(40 * device_factor(), 1, 3, 32, padded(24, 3, 1, 2))});
  EXPECT_EQ(trial.plan().workspace_bytes, 0U);
  EXPECT_TRUE(trial.runs_right_by("stem"));
}

}  // namespace
}  // namespace cohort::test
