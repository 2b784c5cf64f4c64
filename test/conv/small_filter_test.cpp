// The kernels for the commonest depthwise filters, whose sources and weights stay in registers.
#include <array>

#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

struct Square {
  std::int64_t filter;
  std::int64_t stride;
};

class ConvSmallFilter : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  /// Whether the filter slides over dy, which these kernels do only without a stride.
  static bool is_mirrored() { return GetParam() == Direction::backward_data; }

  static ConvAxis any_padding(std::int64_t longest, Square of, support::Random& random) {
    return {.size = random.between(of.filter, longest),
            .filter = of.filter,
            .stride = of.stride,
            .pad_before = random.between(0, of.filter - 1),
            .pad_after = random.between(0, of.filter)};
  }

  /// Each slower axis gets a gap of whole words.
  static ImageStrides with_gaps(const Index& sizes, ImageLayout layout, support::Random& random) {
    Index strides{0, 1, 1, 0, 0, 1};
    const bool is_planar = layout == ImageLayout::ngchw;
    std::int64_t passed = sizes[is_planar ? 5 : 1];
    for (const int axis : is_planar ? std::array{4, 1, 0} : std::array{5, 4, 0}) {
      strides[axis] = passed + random.pick({0, 2, 6});
      passed = strides[axis] * sizes[axis];
    }
    return harness::image_strides(strides);
  }

  static ConvProblem placed(ConvProblem problem, support::Random& random) {
    problem.direction = GetParam();
    if (GetParam() == Direction::backward_weight) {
      problem.float_gradient = random.one_in(3);
      problem.splits = random.pick({0, 0, 1, 3});
    }
    const ConvShape& shape = problem.shape;
    if (random.one_in(3))
      problem.x_strides = with_gaps(harness::x_sizes(shape), problem.layout, random);
    if (random.one_in(3))
      problem.y_strides = with_gaps(harness::y_sizes(shape), problem.layout, random);
    // Without guards, a read outside the tensor is caught too.
    problem.x_placement = {.misalignment = random.pick({4U, 12U}), .guarded = random.one_in(2)};
    problem.y_placement = {.misalignment = random.pick({0U, 4U, 8U}), .guarded = random.one_in(2)};
    problem.w_placement.guarded = random.one_in(2);
    return problem;
  }

  /// With Infs and NaNs in the image that has the padding, which no zero may spread.
  static testing::AssertionResult runs_right_by(std::string_view algorithm,
                                                const ConvProblem& problem,
                                                support::Random& random) {
    ConvTrial trial(problem, random.bits());
    if (random.one_in(2)) ConvTrial::spoil(is_mirrored() ? trial.operands.y : trial.operands.x, 3);
    return trial.runs_right_by(algorithm);
  }

  static int rounds() { return support::is_emulator() ? 4 : 30; }
};

TEST_P(ConvSmallFilter, RandomWindowsMatchTheReference) {
  support::Random random = random_for(600 + static_cast<int>(GetParam()));
  for (const Square square : {Square{3, 1}, Square{3, 2}, Square{5, 1}}) {
    if (square.stride > 1 && is_mirrored()) continue;
    int taken = 0;
    for (int round = 0; round < 2 * rounds(); ++round) {
      const ElementType type = random.pick({ElementType::f16, ElementType::bf16, ElementType::f32});
      const std::int64_t words = random.pick({1, 5, 29, 32, 47, 64, 113, 131});
      ConvShape shape{.batch = random.between(1, words > 32 ? 2 : 5),
                      .groups = words * (type == ElementType::f32 ? 1 : 2),
                      .height = any_padding(17, square, random),
                      .width = any_padding(16, square, random)};
      // Backward-weight has a path of its own for rows of whole strips.
      if (round % 2 == 0)
        shape.width = padded(7 * square.stride, square.filter, square.filter / 2, square.stride);
      const ConvProblem problem = placed({.type = type, .shape = shape}, random);
      if (!ConvTrial(problem).takes("depthwise, window")) continue;
      ASSERT_TRUE(runs_right_by("depthwise, window", problem, random));
      ++taken;
    }
    EXPECT_GT(taken, rounds()) << square.filter << ' ' << square.stride;
  }
}

TEST_P(ConvSmallFilter, AWindowGoesAcrossFlatImages) {
  support::Random random = random_for(610 + static_cast<int>(GetParam()));
  for (const std::int64_t filter : {3, 4}) {
    for (const ConvAxis& height : {ConvAxis{}, padded(1, 3, 1), ConvAxis{1, 2, 1, 1, 0, 1}}) {
      for (const std::int64_t length : {14, 45}) {
        const ConvAxis causal{.size = length, .filter = filter, .pad_before = filter - 1};
        const ConvProblem problem{.type = random.pick({ElementType::bf16, ElementType::f32}),
                                  .shape = {19 * device_factor(), 66, 1, 1, {}, height, causal}};
        EXPECT_TRUE(runs_right_by("depthwise, window", placed(problem, random), random));
      }
    }
  }
}

TEST_P(ConvSmallFilter, RandomPlanesMatchTheReference) {
  if (!precompiled::has_layout(ImageLayout::ngchw)) GTEST_SKIP() << "this build has no NGCHW";
  support::Random random = random_for(620 + static_cast<int>(GetParam()));
  for (const Square square :
       {Square{1, 1}, Square{3, 1}, Square{5, 1}, Square{7, 1}, Square{3, 2}, Square{5, 2}}) {
    if (square.stride > 1 && is_mirrored()) continue;
    if (square.filter == 7 && GetParam() != Direction::backward_weight) continue;
    for (int round = 0; round < rounds(); ++round) {
      // The first has planes that are cut into pieces.
      const std::int64_t words = round == 0 ? 131 : random.between(1, 9);
      ConvShape shape{.batch = random.between(1, 5),
                      .groups = random.between(1, round == 0 ? 2 : 21),
                      .height = any_padding(round == 0 ? 9 : 22, square, random),
                      .width = padded(2 * words * square.stride, square.filter, square.filter / 2,
                                      square.stride)};
      shape.height.size += 3 * square.stride;
      const ConvProblem problem{.type = random.pick({ElementType::f16, ElementType::bf16}),
                                .layout = ImageLayout::ngchw,
                                .shape = shape};
      ASSERT_TRUE(runs_right_by("planar, direct", placed(problem, random), random));
    }
  }
}

TEST_P(ConvSmallFilter, ManyRoundsGiveTheSameBits) {
  for (const ImageLayout layout : {ImageLayout::nhwgc, ImageLayout::ngchw}) {
    if (!precompiled::has_layout(layout)) continue;
    const ConvTrial trial({.direction = GetParam(),
                           .layout = layout,
                           .shape = square(21 * device_factor(), 58, 1, 1, padded(14, 3, 1))});
    ASSERT_TRUE(
        trial.runs_right_by(layout == ImageLayout::nhwgc ? "depthwise, window" : "planar, direct"));
    const std::vector<std::byte> first = trial.result_bits();
    ASSERT_TRUE(trial.enqueue());
    EXPECT_EQ(trial.result_bits(), first);
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvSmallFilter, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
