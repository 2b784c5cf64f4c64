// The kernels for depthwise layers in NHWGC, which the ordinary call picks by itself.
#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

class ConvDepthwise : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  static ConvProblem problem_of(const ConvShape& shape, ElementType type = ElementType::bf16) {
    return {.direction = GetParam(), .type = type, .shape = shape};
  }

  static ImageStrides with_gaps(const Index& sizes, support::Random& random) {
    Index strides{0, 1, 1, 0, 0, sizes[1] + random.pick({0, 2, 6})};
    strides[4] = (strides[5] * sizes[5]) + random.pick({0, 2});
    strides[3] = (strides[4] * sizes[4]) + random.pick({0, 4});
    strides[0] = (strides[3] * sizes[3]) + random.pick({0, 2});
    return harness::image_strides(strides);
  }

  static ConvProblem any_problem(support::Random& random) {
    const ElementType type = random.pick({ElementType::f16, ElementType::bf16, ElementType::f32});
    const std::int64_t words = random.one_in(4) ? random.between(49, 70) : random.between(1, 13);
    ConvProblem problem = problem_of({.batch = random.between(1, support::is_emulator() ? 2 : 9),
                                      .groups = words * (type == ElementType::f32 ? 1 : 2),
                                      .transposed = random.one_in(4)},
                                     type);
    ConvShape& shape = problem.shape;
    const int dimensions = random.pick({1, 2, 2, 3});
    shape.width = any_axis(dimensions == 1 ? 90 : 17, dimensions == 1 ? 24 : 5, shape, random);
    if (dimensions > 1) shape.height = any_axis(dimensions == 2 ? 11 : 3, 3, shape, random);
    if (dimensions > 2) shape.depth = any_axis(3, 2, shape, random);
    problem.filter_layout = random.pick({FilterLayout::gkyxc, FilterLayout::gkcyx});
    if (GetParam() == Direction::backward_weight) {
      problem.float_gradient = random.one_in(3);
      problem.splits = random.pick({0, 1, 2});
    }
    if (random.one_in(3)) problem.x_strides = with_gaps(harness::x_sizes(shape), random);
    if (random.one_in(3)) problem.y_strides = with_gaps(harness::y_sizes(shape), random);
    // Without guards, a read outside the tensor is caught too.
    problem.x_placement = {.misalignment = random.pick({0U, 4U}), .guarded = random.one_in(2)};
    problem.y_placement = {.misalignment = random.pick({0U, 4U}), .guarded = random.one_in(2)};
    return problem;
  }
};

TEST_P(ConvDepthwise, RandomProblemsMatchTheReference) {
  support::Random random = random_for(500 + static_cast<int>(GetParam()));
  const int rounds = support::is_emulator() ? 20 : 150;
  int taken = 0;
  for (int round = 0; round < rounds; ++round) {
    const ConvTrial trial(any_problem(random), random.bits());
    if (!trial.takes("depthwise")) continue;
    ASSERT_TRUE(trial.runs_right());
    ++taken;
  }
  EXPECT_GT(taken, rounds / 2);
}

TEST_P(ConvDepthwise, RunsHaveEveryLength) {
  for (std::int64_t taps = 1; taps <= 11; ++taps) {
    const ConvAxis causal{.size = 24, .filter = taps, .pad_before = taps - 1};
    // A depth keeps the banded kernels out.
    EXPECT_TRUE(ConvTrial(problem_of({1, 6, 1, 1, {2}, {}, causal})).runs_right_by("depthwise"));
  }
}

TEST_P(ConvDepthwise, FiltersMayBeLong) {
  for (const ConvShape& shape :
       {square(1, 40, 1, 1, padded(9, 31, 15)),
        ConvShape{2, 6, 1, 1, {}, {}, {.size = 150, .filter = 128, .pad_before = 127}}}) {
    EXPECT_TRUE(ConvTrial(problem_of(shape, ElementType::f32)).runs_right_by("depthwise"));
  }
}

TEST_P(ConvDepthwise, BlocksTakeSeveralRounds) {
  const ConvTrial trial(
      problem_of(square(support::is_emulator() ? 9 : 700, 58, 1, 1, padded(15, 3, 1))));
  ASSERT_TRUE(trial.runs_right_by("depthwise"));
  const std::vector<std::byte> first = trial.result_bits();
  ASSERT_TRUE(trial.enqueue());
  EXPECT_EQ(trial.result_bits(), first);
}

TEST_P(ConvDepthwise, InfAndNanStayWhereTheSumPutsThem) {
  for (const int input : {0, 1}) {
    // Backwards, every weight also meets the zeros around dy, which may or may not count.
    if (GetParam() == Direction::backward_data && input == 1) continue;
    // The last strip is not full, and without padding after it the last row and column meet no tap.
    for (const ConvAxis& axis :
         {ConvAxis{.size = 20, .filter = 3, .stride = 2}, padded(10, 2, 0)}) {
      ConvTrial trial(problem_of(square(1, 6, 1, 1, axis)));
      ConvTrial::spoil(*trial.operands.inputs()[input], 5);
      EXPECT_TRUE(trial.runs_right_by("depthwise"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvDepthwise, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

using ConvDepthwiseLarge = LargeDeviceTest;

TEST_F(ConvDepthwiseLarge, ABatchMayExceedTwoToThe31Elements) {
  for (const Direction direction : {Direction::forward, Direction::backward_data}) {
    const ConvTrial trial(
        {.direction = direction, .shape = square(130, 1022, 1, 1, padded(128, 3, 1))});
    EXPECT_TRUE(trial.runs_right_by("depthwise"));
  }
}

}  // namespace
}  // namespace cohort::test
