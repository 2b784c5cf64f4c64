// Shapes and values on which convolution libraries have gone wrong.
#include <algorithm>
#include <limits>

#include "support/error.hpp"
#include "test/conv/harness.hpp"
#include "test/support/emulator_settings.hpp"

namespace cohort::test {
namespace {

using ConvEdge = DeviceTest;

TEST_F(ConvEdge, PixelsThatNoTapReachesBecomeZero) {
  for (const auto& [size, unreached] : {std::pair{5, 21}, {3, 8}}) {
    const ConvTrial trial({.direction = Direction::backward_data,
                           .shape = square(2, 2, 8, 8, padded(size, 1, 0, 3))});
    ASSERT_TRUE(trial.runs_right());
    EXPECT_EQ(std::ranges::count(trial.result().values(), 0.0), unreached * 2 * 2 * 8);
  }
}

TEST_F(ConvEdge, EveryKernelComputesAllPhasesOfTheStride) {
  for (const int groups : {1, 4}) {
    EXPECT_TRUE(
        runs_right_in_every_kernel({.direction = Direction::backward_data,
                                    .shape = square(2, groups, 16, 16, padded(9, 3, 1, 2))}));
  }
}

TEST_F(ConvEdge, StridedBackwardDataMultipliesNoInsertedZeros) {
  // Times an inserted zero, the infinite tap would spread NaN over the other three phases.
  ConvTrial trial(
      {.direction = Direction::backward_data, .shape = square(1, 1, 8, 8, padded(6, 2, 0, 2))});
  ConvTrial::fill(trial.operands.y, [](const Index&) { return 1.0; });
  ConvTrial::fill(trial.operands.w, [](const Index& at) {
    return at[4] == 0 && at[5] == 0 ? std::numeric_limits<double>::infinity() : 1.0;
  });
  ASSERT_TRUE(trial.runs_right());
  EXPECT_EQ(std::ranges::count(trial.result().values(), 8.0), 27 * 8);
}

TEST_F(ConvEdge, AStrideMayHaveHundredsOfPhases) {
  for (const bool transposed : {false, true}) {
    const ConvAxis axis = padded(transposed ? 1 : 7, 2, 0, 6);
    EXPECT_TRUE(
        runs_right_in_all_directions({.shape = {1, 1, 8, 8, axis, axis, axis, transposed}}));
  }
  EXPECT_TRUE(
      runs_right_in_all_directions({.shape = {1, 1, 8, 8, {}, {}, padded(330, 3, 1, 300)}}));
}

TEST_F(ConvEdge, DilationWidensTheFilter) {
  const ConvShape shape{2, 2, 8, 8, {}, {11, 3, 1, 3}, {11, 1, 1, 4}};
  EXPECT_EQ(harness::y_sizes(shape), (Index{2, 2, 8, 1, 5, 11}));
  EXPECT_TRUE(runs_right_in_all_directions({.shape = shape}));
}

TEST_F(ConvEdge, StridesDilationsAndPaddingsMayBeEnormous) {
  constexpr std::int64_t big = 1'000'000'000;
  for (const ConvAxis& axis :
       {ConvAxis{.size = 5, .filter = 2, .stride = 2 * big},
        ConvAxis{.size = 5, .dilation = 2 * big}, ConvAxis{5, 3, 1, big, big, big},
        ConvAxis{5, 2, big, 1, big, big}}) {
    EXPECT_TRUE(runs_right_in_all_directions({.shape = {2, 1, 8, 8, {}, axis, axis}}));
  }
}

TEST_F(ConvEdge, AFilterMayHaveManyTaps) {
  EXPECT_TRUE(runs_right_in_all_directions({.shape = {1, 1, 8, 8, {}, {}, padded(140, 131, 2)}}));
  EXPECT_TRUE(runs_right_in_all_directions({.shape = square(1, 1, 3, 8, padded(23, 11, 2, 4))}));
}

TEST_F(ConvEdge, WeightGradientsAreRoundedOnceAtAnySplit) {
  const std::vector<int> splits =
      support::is_emulator() ? std::vector{0, 3, 64} : std::vector{0, 1, 2, 3, 7, 16, 33, 64};
  for (const int most : splits) {
    ConvTrial trial({.direction = Direction::backward_weight,
                     .type = ElementType::bf16,
                     .shape = square(4, 2, 8, 8, {40}),
                     .splits = most});
    ASSERT_TRUE(trial.runs_right());
    EXPECT_GE(trial.plan().splits, most == 1 ? 1 : 2);
    if (most != 0) {
      EXPECT_LE(trial.plan().splits, most);
    }
    for (auto* input : trial.operands.inputs()) {
      ConvTrial::fill(*input, [](const Index&) { return 1.0; });
    }
    support::check(trial.enqueue());
    EXPECT_EQ(trial.result().values(), std::vector(2 * 8 * 8, 6400.0)) << most << " splits";
  }
}

TEST_F(ConvEdge, OddChannelsAndPointersNeedNoAlignment) {
  for (const auto& [in, out] : {std::pair{5, 7}, {8, 8}}) {
    for (int moved = 0; moved < 4; ++moved) {
      ConvProblem problem{.shape = {1, 3, in, out, {}, padded(10, 2, 1, 2), padded(14, 2, 1, 2)}};
      problem.x_placement.misalignment = moved == 1 ? 2 : 0;
      problem.w_placement.misalignment = moved == 2 ? 2 : 0;
      problem.y_placement.misalignment = moved == 3 ? 2 : 0;
      EXPECT_TRUE(runs_right_in_all_directions(problem));
    }
  }
}

TEST_F(ConvEdge, Fp32KeepsAllItsBits) {
  // TF32 would round this to 1.
  constexpr double value = 1 + 0x1p-20;
  for (const Direction direction : all_directions) {
    for (const int which : {0, 1}) {
      ConvTrial trial({.direction = direction, .type = ElementType::f32, .shape = {1, 1, 1, 1}});
      ConvTrial::fill(*trial.operands.inputs()[which], [](const Index&) { return value; });
      ConvTrial::fill(*trial.operands.inputs()[1 - which], [](const Index&) { return 1.0; });
      support::check(trial.enqueue());
      EXPECT_EQ(trial.result().values(), std::vector{value});
    }
  }
}

TEST_F(ConvEdge, AnEmptyBatchHasAWeightGradientOfZero) {
  for (const ElementType type : {ElementType::f16, ElementType::f32}) {
    EXPECT_TRUE(runs_right_in_all_directions(
        {.type = type, .shape = square(0, 4, 8, 8, padded(5, 3, 1, 2))}));
  }
}

TEST_F(ConvEdge, OutputPaddingMayExceedTheStrideWhenDilated) {
  const ConvAxis axis{.size = 4, .filter = 2, .dilation = 3, .pad_before = 1, .output_padding = 2};
  EXPECT_TRUE(runs_right_in_all_directions({.shape = {2, 2, 8, 16, {}, axis, axis, true}}));
}

TEST_F(ConvEdge, TensorsMayBeWindowsOfLargerOnes) {
  const ImageStrides window{.batch = 8 * 8 * 128, .channel = 1, .height = 8 * 128, .width = 128};
  for (const Direction direction : all_directions) {
    EXPECT_TRUE(runs_right_in_every_kernel({.direction = direction,
                                            .shape = square(2, 1, 64, 64, padded(5, 2, 1)),
                                            .x_strides = window,
                                            .y_strides = window}));
  }
}

TEST_F(ConvEdge, AnInputMayBeBroadcast) {
  const ConvShape shape = square(3, 2, 64, 64, padded(3, 2, 1));
  const ImageStrides one_pixel{.group = 64, .channel = 1};
  EXPECT_TRUE(runs_right({.shape = shape,
                          .x_strides = one_pixel,
                          .w_strides = FilterStrides{.out_channel = 64, .in_channel = 1}}));
  EXPECT_TRUE(
      runs_right({.direction = Direction::backward_data, .shape = shape, .y_strides = one_pixel}));
  EXPECT_TRUE(runs_right(
      {.direction = Direction::backward_weight, .shape = shape, .y_strides = ImageStrides{}}));
}

/// Few elements, but one axis of one tensor takes their offsets past 2^31.
class ConvWideStride : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  static constexpr std::int64_t wide = (std::int64_t{1} << 31) + 64;

  void SetUp() override {
    DeviceTest::SetUp();
    set_emulator_memory(std::size_t{16} << 30);
  }

  ConvProblem problem{.direction = GetParam(), .shape = square(2, 2, 8, 8, {2, 2, 1, 1, 1, 0})};
};

TEST_P(ConvWideStride, InAnImage) {
  for (const int axis : {0, 1, 4}) {
    Index strides = harness::packed_strides(harness::x_sizes(problem.shape), problem.layout);
    strides[axis] = wide;
    ConvProblem in_x = problem;
    in_x.x_strides = harness::image_strides(strides);
    in_x.x_placement.sparse = true;
    EXPECT_TRUE(runs_right_in_every_kernel(in_x));
    ConvProblem in_y = problem;
    in_y.y_strides = in_x.x_strides;
    in_y.y_placement.sparse = true;
    EXPECT_TRUE(runs_right_in_every_kernel(in_y));
  }
}

TEST_P(ConvWideStride, InTheFilter) {
  problem.w_placement.sparse = true;
  for (const int axis : {0, 4}) {
    Index strides = harness::packed_strides(harness::w_sizes(problem.shape), problem.filter_layout);
    strides[axis] = wide;
    problem.w_strides = harness::filter_strides(problem.shape, strides);
    EXPECT_TRUE(runs_right_in_every_kernel(problem));
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvWideStride, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
