// The kernels for narrow groups in NGCHW, which the ordinary call picks by itself.
#include <set>
#include <string>

#include "support/device.hpp"
#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

class ConvPlanar : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!precompiled::has_layout(ImageLayout::ngchw)) GTEST_SKIP() << "this build has no NGCHW";
  }

  static ConvProblem planar(const ConvShape& shape, Direction direction = Direction::forward,
                            ElementType type = ElementType::f16) {
    return {.direction = direction, .type = type, .layout = ImageLayout::ngchw, .shape = shape};
  }

  static void check_all_directions(ConvProblem problem) {
    for (const Direction direction : all_directions) {
      problem.direction = direction;
      EXPECT_TRUE(ConvTrial(problem).runs_right_by("planar"));
    }
  }

  /// Rows stay contiguous, as the kernels need. The slower axes get gaps of any size.
  static ImageStrides with_gaps(const Index& sizes, support::Random& random) {
    Index strides{0, 0, 0, 0, sizes[5], 1};
    for (int i = 3; i >= 0; --i)
      strides[i] = (strides[i + 1] * sizes[i + 1]) + random.pick({0, 1, 6});
    return harness::image_strides(strides);
  }

  static ConvProblem any_problem(Direction direction, support::Random& random) {
    ConvShape shape{.batch = random.between(1, 3),
                    .groups = random.between(1, 5),
                    .in_channels = random.pick({1, 1, 1, 2, 3}),
                    .out_channels = random.pick({1, 1, 1, 2, 3}),
                    .transposed = random.one_in(4)};
    const int dimensions = random.pick({1, 2, 2, 3});
    shape.width = dimensions == 1 ? any_axis(300, 20, shape, random)
                                  : any_axis(dimensions == 2 ? 19 : 5, 4, shape, random);
    if (dimensions > 1) shape.height = any_axis(dimensions == 2 ? 30 : 8, 9, shape, random);
    if (dimensions > 2) shape.depth = any_axis(4, 2, shape, random);

    ConvProblem problem = planar(
        shape, direction, random.pick({ElementType::f16, ElementType::bf16, ElementType::f32}));
    problem.filter_layout = random.pick({FilterLayout::gkyxc, FilterLayout::gkcyx});
    if (direction == Direction::backward_weight) {
      problem.float_gradient = random.one_in(3);
      problem.splits = random.pick({0, 1, 2});
    }
    if (random.one_in(3)) problem.x_strides = with_gaps(harness::x_sizes(shape), random);
    if (random.one_in(3)) problem.y_strides = with_gaps(harness::y_sizes(shape), random);
    problem.x_placement.misalignment = random.between(0, 7) * size_of(problem.type);
    problem.y_placement.misalignment = random.between(0, 7) * size_of(problem.type);
    return problem;
  }
};

TEST_F(ConvPlanar, RandomProblemsMatchTheReference) {
  const int rounds = support::is_emulator() ? 16 : 300;
  for (const Direction direction : all_directions) {
    support::Random random = random_for(400 + static_cast<int>(direction));
    int taken = 0;
    for (int round = 0; round < rounds; ++round) {
      const ConvProblem problem = any_problem(direction, random);
      const ConvTrial trial(problem, random.bits());
      if (!trial.takes("planar")) continue;
      ASSERT_TRUE(trial.runs_right());
      ++taken;
    }
    EXPECT_GT(taken, rounds / 2) << name(direction);
  }
}

TEST_F(ConvPlanar, BothLengthsOfStripTakeEveryLengthOfRun) {
  // Seven rows are one short strip, and long strips save a round of the threads in the taller
  // image.
  for (const std::int64_t taps : {1, 2, 3, 4, 5, 6, 7, 9}) {
    std::set<std::string> kernels;
    for (const std::int64_t height : {7, 28}) {
      const ConvAxis causal{.size = height, .filter = taps, .pad_before = taps - 1};
      const ConvTrial trial(planar({1, 1, 1, 1, {}, causal, padded(71, 1, 0)}));
      EXPECT_TRUE(trial.runs_right_by("planar"));
      kernels.insert(trial.plan().algorithm);
    }
    EXPECT_EQ(kernels.size(), 2U) << taps;
  }
}

TEST_F(ConvPlanar, SmallImagesShareABlock) {
  const ConvProblem problem =
      planar(square(2, support::is_emulator() ? 67 : 6007, 1, 1, padded(7, 3, 1)));
  EXPECT_GT(ConvTrial(problem).plan().config.tile_n, 1);
  check_all_directions(problem);
}

TEST_F(ConvPlanar, LargeImagesAreCutIntoBands) {
  const ConvAxis dilated{.size = 205, .filter = 2, .dilation = 3, .pad_before = 4};
  for (const ConvShape& shape :
       {ConvShape{1, 1, 1, 1, {}, padded(141, 3, 1, 2), padded(131, 1, 0)},
        ConvShape{1, 1, 1, 1, {}, dilated, padded(67, 1, 0)},
        ConvShape{1, 1, 1, 1, padded(39, 3, 1, 2), padded(21, 1, 0), padded(23, 1, 0)},
        ConvShape{1, 1, 1, 1, {}, {}, {.size = 14001, .filter = 4, .pad_before = 3}}}) {
    const ConvProblem problem = planar(shape, Direction::forward, ElementType::f32);
    EXPECT_LT(ConvTrial(problem).plan().config.tile_m, harness::count(harness::y_sizes(shape)));
    check_all_directions(problem);
  }
}

TEST_F(ConvPlanar, FiltersMayBeLong) {
  for (const ConvShape& shape :
       {square(1, 6, 1, 1, padded(14, 31, 15)),
        ConvShape{2, 2, 1, 1, {}, {}, {.size = 150, .filter = 128, .pad_before = 127}}}) {
    check_all_directions(planar(shape, Direction::forward, ElementType::f32));
  }
}

TEST_F(ConvPlanar, InfAndNanStayWhereTheSumPutsThem) {
  // The last strip is not full, and without padding after it the last row and column meet no tap.
  const ConvAxis strided{.size = 20, .filter = 3, .stride = 2};
  for (const Direction direction : all_directions) {
    for (const int input : {0, 1}) {
      // Backwards, every weight also meets the zeros around dy, which may or may not count.
      if (direction == Direction::backward_data && input == 1) continue;
      for (const ConvAxis& axis : {strided, padded(10, 2, 0)}) {
        ConvTrial trial(planar(square(1, 6, 1, 1, axis), direction));
        ConvTrial::spoil(*trial.operands.inputs()[input], 5);
        EXPECT_TRUE(trial.runs_right_by("planar"));
      }
    }
  }
}

using ConvPlanarLarge = LargeDeviceTest;

TEST_F(ConvPlanarLarge, ABatchMayExceedTwoToThe31Elements) {
  if (!precompiled::has_layout(ImageLayout::ngchw)) GTEST_SKIP() << "this build has no NGCHW";
  for (const Direction direction : {Direction::forward, Direction::backward_data}) {
    // Rows of whole words take the direct kernel.
    const std::int64_t size = direction == Direction::forward ? 512 : 513;
    const ConvTrial trial({.direction = direction,
                           .layout = ImageLayout::ngchw,
                           .shape = square(3, 2800, 1, 1, padded(size, 3, 1))});
    EXPECT_TRUE(trial.runs_right_by("planar"));
  }
}

}  // namespace
}  // namespace cohort::test
