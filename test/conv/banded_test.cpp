// The kernels for long depthwise filters, which the ordinary call picks by itself.
#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

class ConvBanded : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  static std::vector<ImageLayout> layouts() {
    if (!precompiled::has_layout(ImageLayout::ngchw)) return {ImageLayout::nhwgc};
    return {ImageLayout::nhwgc, ImageLayout::ngchw};
  }

  static ConvAxis any_long_axis(std::int64_t longest, std::int64_t least_taps,
                                std::int64_t most_taps, support::Random& random) {
    ConvAxis axis{.size = random.between(longest / 2, longest),
                  .filter = random.between(least_taps, most_taps)};
    axis.pad_before = random.between(0, axis.filter + 1);
    axis.pad_after =
        random.between(std::max<std::int64_t>(axis.filter - axis.size, 0), axis.filter);
    return axis;
  }

  static ImageStrides with_gaps(const Index& sizes, ImageLayout layout, support::Random& random) {
    Index roomy = sizes;
    for (const int axis : {1, 4}) roomy[axis] += random.pick({0, 2, 6});
    roomy[5] += random.pick({0, 1, 4});
    return harness::image_strides(harness::packed_strides(roomy, layout));
  }

  static ConvProblem any_problem(ImageLayout layout, support::Random& random) {
    const int scale = support::is_emulator() ? 1 : 3;
    const bool is_planar = layout == ImageLayout::ngchw;
    ConvProblem problem{.direction = GetParam(),
                        .type = random.pick({ElementType::f16, ElementType::bf16}),
                        .layout = layout,
                        .filter_layout = random.pick({FilterLayout::gkyxc, FilterLayout::gkcyx})};
    ConvShape& shape = problem.shape;
    shape.batch = random.between(1, 2 * scale);
    shape.groups = random.between(4, 9 * scale * scale) * (is_planar ? 1 : 2);
    if (random.one_in(3)) {
      shape.width = any_long_axis(400 * scale, 40, 128, random);
    } else {
      shape.height = any_long_axis(18 * scale, 9, 15 + (5 * scale), random);
      shape.width = any_long_axis(30 * scale, 11, 31, random);
    }
    if (GetParam() == Direction::backward_weight) {
      problem.float_gradient = random.one_in(3);
      problem.splits = random.pick({0, 1, 2});
    }
    if (random.one_in(3)) problem.x_strides = with_gaps(harness::x_sizes(shape), layout, random);
    if (random.one_in(3)) problem.y_strides = with_gaps(harness::y_sizes(shape), layout, random);
    // Without guards, a read outside the tensor is caught too.
    const unsigned skew = is_planar ? 2 : 4;
    problem.x_placement = {.misalignment = random.pick({0U, skew}), .guarded = random.one_in(2)};
    problem.y_placement = {.misalignment = random.pick({0U, skew}), .guarded = random.one_in(2)};
    problem.w_placement = {.guarded = random.one_in(2)};
    return problem;
  }
};

TEST_P(ConvBanded, RandomProblemsMatchTheReference) {
  support::Random random = random_for(900 + static_cast<int>(GetParam()));
  const int wanted = support::is_emulator() ? 4 : 15;
  for (const ImageLayout layout : layouts()) {
    int taken = 0;
    // Other kernels are faster on some of the smaller problems.
    for (int round = 0; taken < wanted && round < 10 * wanted; ++round) {
      const ConvTrial trial(any_problem(layout, random), random.bits());
      if (!trial.takes("banded")) continue;
      ASSERT_TRUE(trial.runs_right());
      ++taken;
    }
    EXPECT_EQ(taken, wanted) << name(layout);
  }
}

TEST_P(ConvBanded, BlocksTakeSeveralTilesOfSeveralImages) {
  const ConvTrial trial(
      {.direction = GetParam(),
       .shape = square(support::is_emulator() ? 23 : 1001, 18, 1, 1, padded(15, 11, 5))});
  ASSERT_TRUE(trial.runs_right_by("banded"));
  const std::vector<std::byte> first = trial.result_bits();
  ASSERT_TRUE(trial.enqueue());
  EXPECT_EQ(trial.result_bits(), first);
}

TEST_P(ConvBanded, InfAndNanStayWhereTheSumPutsThem) {
  for (const ImageLayout layout : layouts()) {
    for (const int input : {0, 1}) {
      // Backwards, every weight also meets the zeros around dy, which may or may not count.
      if (GetParam() == Direction::backward_data && input == 1) continue;
      ConvTrial trial({.direction = GetParam(),
                       .layout = layout,
                       .shape = square(2 * device_factor(), 16, 1, 1, padded(51, 21, 0))});
      ConvTrial::spoil(*trial.operands.inputs()[input], 5);
      EXPECT_TRUE(trial.runs_right_by("banded"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvBanded, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

using ConvBandedLarge = LargeDeviceTest;

TEST_F(ConvBandedLarge, ABatchMayExceedTwoToThe31Elements) {
  const ConvTrial trial({.shape = square(130, 1022, 1, 1, padded(128, 13, 6))});
  EXPECT_TRUE(trial.runs_right_by("banded"));
}

}  // namespace
}  // namespace cohort::test
