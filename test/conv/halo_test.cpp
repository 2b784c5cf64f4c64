// The kernels for narrow groups, which the ordinary call picks by itself.
#include <future>

#include "support/device.hpp"
#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

using support::Random;

bool takes_halo(const ConvTrial& trial) { return trial.takes("halo"); }

ConvAxis random_axis(std::int64_t longest, std::int64_t filter, bool transposed, Random& random) {
  ConvAxis axis{.size = random.between(longest / 3, longest),
                .filter = random.between(random.one_in(3) ? 1 : filter, filter),
                .stride = random.pick({1, 1, 2}),
                .dilation = random.pick({1, 1, 1, 2})};
  const std::int64_t reach = (axis.dilation * (axis.filter - 1)) + 1;
  axis.pad_before = random.between(0, reach - 1);
  axis.pad_after = reach - 1 - axis.pad_before;
  if (transposed) axis.output_padding = random.between(0, axis.stride - 1);
  return axis;
}

ConvProblem random_narrow_problem(Direction direction, Random& random) {
  ConvProblem problem{
      .direction = direction,
      .type = random.pick({ElementType::f16, ElementType::bf16}),
      .filter_layout = random.pick({FilterLayout::gkyxc, FilterLayout::gkcyx}),
      .float_gradient = direction == Direction::backward_weight && random.one_in(3)};
  ConvShape& shape = problem.shape;
  shape.transposed = random.one_in(4);
  shape.in_channels = random.pick({1, 1, 1, 2, 3, 4, 8, 12, 16, 24, 40});
  shape.out_channels = random.one_in(2) ? shape.in_channels : random.pick({1, 2, 4, 6, 8, 24});
  shape.groups = 4 * random.between(1, shape.in_channels * shape.out_channels > 16 ? 1 : 9);
  const std::int64_t scale = support::is_emulator() ? 1 : random.pick({1, 3});
  const int dimensions = random.pick({1, 2, 2, 2, 2, 3});
  shape.batch = random.between(1, dimensions == 1 ? 16 : 2) * scale;
  const std::int64_t filter =
      dimensions == 3 || shape.in_channels > 8 ? 3 : random.pick({3, 3, 4, 5, 7});
  const std::int64_t longest = (dimensions == 3 ? 9 : 20) * scale;
  shape.width = random_axis(longest, filter, shape.transposed, random);
  if (dimensions > 1) shape.height = random_axis(longest, filter, shape.transposed, random);
  if (dimensions > 2) shape.depth = random_axis(4, filter, shape.transposed, random);
  // Without guards, a read outside the tensor is caught too.
  problem.x_placement = {.misalignment = random.pick({0U, 0U, 8U}), .guarded = random.one_in(2)};
  problem.y_placement = {.misalignment = random.pick({0U, 0U, 8U}), .guarded = random.one_in(2)};
  return problem;
}

class ConvHalo : public DeviceTest, public testing::WithParamInterface<Direction> {};

TEST_P(ConvHalo, RandomNarrowGroupsMatchTheReference) {
  Random random = random_for(200 + static_cast<int>(GetParam()));
  const int rounds = support::is_emulator() ? 50 : 60;
  int in_halo = 0;
  for (int round = 0; round < rounds; ++round) {
    const ConvTrial trial(random_narrow_problem(GetParam(), random), random.bits());
    if (!takes_halo(trial)) continue;
    ++in_halo;
    ASSERT_TRUE(trial.runs_right());
  }
  EXPECT_GT(in_halo, rounds / 4);
}

// Both stages, every size of the register file, and more steps than it holds.
TEST_P(ConvHalo, BlocksTakeSeveralTiles) {
  const std::int64_t batch = support::is_emulator() ? 6 : 100;
  for (const ConvShape& shape :
       {square(batch, 8, 4, 4, padded(30, 3, 1)), square(batch, 12, 1, 2, padded(30, 5, 2)),
        square(support::is_emulator() ? batch : 4 * batch, 8, 1, 1, padded(30, 7, 3, 2)),
        square(batch, 16, 2, 2, padded(28, 3, 1, 2))}) {
    const ConvTrial trial({.direction = GetParam(), .shape = shape});
    ASSERT_TRUE(takes_halo(trial)) << harness::describe(trial.problem);
    ASSERT_TRUE(trial.runs_right());
    const std::vector<std::byte> first = trial.result_bits();
    ASSERT_TRUE(trial.enqueue());
    EXPECT_EQ(trial.result_bits(), first);
  }
}

TEST_P(ConvHalo, GapsBetweenPixelsStayUntouched) {
  constexpr ImageStrides window{
      .batch = 20 * 21 * 48, .group = 4, .channel = 1, .height = 21 * 48, .width = 48};
  const ConvTrial trial({.direction = GetParam(),
                         .shape = square(2, 9, 4, 4, padded(17, 3, 1)),
                         .x_strides = window,
                         .y_strides = window});
  ASSERT_TRUE(takes_halo(trial));
  EXPECT_TRUE(trial.runs_right());
}

TEST_P(ConvHalo, GroupsMayLieApart) {
  if (!precompiled::has_layout(ImageLayout::gnhwc)) GTEST_SKIP() << "this build has no GNHWC";
  Random random = random_for(210 + static_cast<int>(GetParam()));
  const std::int64_t batch = support::is_emulator() ? 2 : 40;
  for (const auto& [in, out] : {std::pair(8, 8), {4, 12}, {24, 16}}) {
    // With a stride, sm_90 leaves the widest groups to implicit GEMM.
    const bool may_stride = in < 24 || support::device_info().target != Target::sm_90;
    const ConvAxis axis = padded(21, 3, 1, may_stride ? random.pick({1, 2}) : 1);
    ConvTrial trial({.direction = GetParam(),
                     .layout = ImageLayout::gnhwc,
                     .shape = square(batch, 6, in, out, axis),
                     .x_placement = {.guarded = false}});
    ConvTrial::spoil(*trial.operands.inputs()[0], 2);
    EXPECT_TRUE(trial.runs_right_by("halo"));
  }
  const ConvTrial planes({.direction = GetParam(),
                          .layout = ImageLayout::gnhwc,
                          .shape = square(batch, 7, 1, 1, padded(21, 3, 1))});
  EXPECT_TRUE(planes.runs_right_by("planar"));
}

TEST_P(ConvHalo, NoNumberOfGroupsForcesImplicitGemm) {
  ConvTrial trial({.direction = GetParam(), .shape = square(4, 8, 1, 1, padded(7, 3, 1))});
  for (const std::int64_t groups : {65536, 65540, 1 << 20}) {
    trial.operands.call.shape.groups = groups;
    EXPECT_TRUE(takes_halo(trial) || trial.takes("depthwise")) << groups << " groups";
  }
}

// A thread remembers its recent tiles, and a new one has none.
TEST_P(ConvHalo, APlanDoesNotDependOnEarlierCalls) {
  Random random = random_for(230 + static_cast<int>(GetParam()));
  for (int round = 0; round < 10; ++round) {
    ConvProblem problem = random_narrow_problem(GetParam(), random);
    const auto expect_same_plan = [&] {
      const ConvTrial trial(problem);
      const auto plan = [&] { return harness::describe(trial.plan()); };
      const std::string fresh = std::async(std::launch::async, plan).get();
      EXPECT_EQ(plan(), fresh) << harness::describe(problem);
      EXPECT_EQ(plan(), fresh) << harness::describe(problem);
    };
    expect_same_plan();
    problem.x_placement.misalignment ^= 8U;
    expect_same_plan();
    problem.shape.transposed = false;
    problem.shape.depth.output_padding = problem.shape.height.output_padding = 0;
    problem.shape.width.output_padding = 0;
    for (std::int64_t* size : {&problem.shape.width.stride, &problem.shape.width.size,
                               &problem.shape.batch, &problem.shape.groups}) {
      *size *= 2;
      expect_same_plan();
    }
  }
}

TEST_P(ConvHalo, APinnedMergeFactorOrWideGroupsAskForImplicitGemm) {
  const ConvAxis axis = padded(28, 3, 1);
  EXPECT_TRUE(takes_halo(ConvTrial({.direction = GetParam(), .shape = square(8, 32, 4, 4, axis)})));
  EXPECT_FALSE(takes_halo(ConvTrial(
      {.direction = GetParam(), .shape = square(8, 32, 4, 4, axis), .num_groups_to_merge = 16})));
  EXPECT_FALSE(
      takes_halo(ConvTrial({.direction = GetParam(), .shape = square(8, 2, 72, 72, axis)})));
}

INSTANTIATE_TEST_SUITE_P(, ConvHalo, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
