// Tensors that reach the fast kernels through the workspace.
#include <set>
#include <string>
#include <tuple>

#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

class ConvRestaged : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  static std::int64_t batch(std::int64_t least) {
    return support::is_emulator() ? least : 40 * least;
  }

  /// With a few Infs and NaNs in the first input, which no padding may spread.
  static testing::AssertionResult runs_restaged(ConvProblem problem) {
    problem.direction = GetParam();
    ConvTrial trial(problem);
    ConvTrial::spoil(*trial.operands.inputs()[0], 3);
    return trial.runs_right_by("restaged");
  }
};

TEST_P(ConvRestaged, RandomProblemsMatchTheReference) {
  support::Random random = random_for(300 + static_cast<int>(GetParam()));
  std::multiset<std::string> ran;
  const std::size_t each = support::is_emulator() ? 6 : 30;
  for (int draw = 0; draw < 4000 && ran.size() < 2 * each; ++draw) {
    const ConvProblem kind{
        .direction = GetParam(),
        .type = random.pick({ElementType::f16, ElementType::bf16}),
        .layout = random.pick({ImageLayout::nhwgc, ImageLayout::gnhwc, ImageLayout::ngchw})};
    const Channels channels =
        random.pick({Channels::wide, Channels::narrow, Channels::odd, Channels::few});
    if (!precompiled::has_layout(kind.layout)) continue;
    const ConvTrial trial(random_problem(kind, channels, random), random.bits());
    if (!trial.takes("restaged") || ran.count(trial.plan().algorithm) == each) continue;
    ran.insert(trial.plan().algorithm);
    ASSERT_TRUE(trial.runs_right());
  }
  EXPECT_GT(ran.count("restaged halo"), 0U);
  EXPECT_GT(ran.count("restaged implicit GEMM"), 0U);
}

// Accesses of 1, 2, 4 and 8 pixels, and tiles that end inside an image and inside a pixel.
TEST_P(ConvRestaged, PlanesMayHaveAnyLength) {
  if (!precompiled::has_layout(ImageLayout::ngchw)) GTEST_SKIP() << "this build has no NGCHW";
  for (const int length : {49, 50, 52, 88}) {
    EXPECT_TRUE(runs_restaged({.layout = ImageLayout::ngchw,
                               .filter_layout = FilterLayout::gkcyx,
                               .shape = {batch(3), 1, 70, 72, {}, {}, padded(length, 5, 2)}}));
  }
}

TEST_P(ConvRestaged, TheImagesMayDifferInLayout) {
  ConvProblem problem{.shape = square(batch(2), 2, 32, 32, padded(7, 3, 1))};
  auto& source = GetParam() == Direction::backward_data ? problem.y_strides : problem.x_strides;
  source = harness::image_strides(
      harness::packed_strides(harness::x_sizes(problem.shape), ImageLayout::ngchw));
  EXPECT_TRUE(runs_restaged(problem));
}

TEST_P(ConvRestaged, GroupsAndChannelsArePadded) {
  EXPECT_TRUE(runs_restaged({.shape = square(batch(2), 57, 1, 1, padded(14, 3, 1))}));
  EXPECT_TRUE(runs_restaged(
      {.shape = square(batch(2), 1, 60, 68, padded(7, 3, 1)), .float_gradient = true}));
}

TEST_P(ConvRestaged, AnOddDepthwiseLayerMayHaveALongFilter) {
  for (const ConvAxis& axis : {padded(15, 11, 5), padded(20, 9, 4, 3)}) {
    ConvTrial trial({.direction = GetParam(), .shape = square(batch(2), 61, 1, 1, axis)});
    ConvTrial::spoil(*trial.operands.inputs()[0], 3);
    EXPECT_TRUE(trial.runs_right_by("restaged depthwise"));
  }
}

// The stem kernel would take a multiple of 8 results.
TEST_P(ConvRestaged, FirstLayersAndPatchesFoldTheFiltersWidth) {
  // Where patches lie in whole chunks, they are a view of x, and the workspace holds no image.
  const ConvProblem patches{
      .shape = {batch(8), 1, 3, 20, {}, padded(32, 8, 0, 8), padded(128, 8, 0, 8)}};
  EXPECT_TRUE(runs_restaged(patches));
  const ConvTrial trial(patches);
  EXPECT_LT(trial.workspace.bytes(), trial.operands.x.buffer.bytes());
  EXPECT_TRUE(runs_restaged({.shape = square(batch(8), 1, 3, 20, padded(72, 9, 0, 9))}));
  if (GetParam() == Direction::backward_data) return;
  EXPECT_TRUE(runs_restaged({.shape = square(batch(2), 1, 3, 20, padded(33, 9, 4, 2))}));
}

using ConvRestagedGradient = DeviceTest;

TEST_F(ConvRestagedGradient, AFirstLayersCopyRepeatsNoPixel) {
  for (const std::int64_t filter : {3, 4, 7}) {
    ConvTrial trial({.direction = Direction::backward_weight,
                     .shape = square(5 * device_factor(), 1, 3, 16, padded(61, filter, 2, 2)),
                     .splits = 1});
    // Four channels for three, and the padding.
    EXPECT_LT(trial.workspace.bytes(), 2 * trial.operands.x.buffer.bytes()) << filter;
    ConvTrial::spoil(trial.operands.x, 5);
    EXPECT_TRUE(trial.runs_right_by("restaged"));
  }
}

TEST_P(ConvRestaged, UnalignedPixelsOfA1x1LayerAreMerged) {
  using Widths = std::tuple<ElementType, int, int>;
  for (const auto& [type, in, out] :
       {Widths{ElementType::f16, 60, 180}, Widths{ElementType::bf16, 30, 26},
        Widths{ElementType::f32, 30, 26}}) {
    ConvTrial trial({.direction = GetParam(),
                     .type = type,
                     .shape = square(8 * device_factor(), 1, in, out, {14})});
    ConvTrial::spoil(*trial.operands.inputs()[0], 3);
    EXPECT_TRUE(trial.runs_right_by("implicit GEMM on merged pixels"));
  }
}

TEST_P(ConvRestaged, TheElementLoaderKeepsTinyProblemsAndScatteredStrides) {
  constexpr ImageStrides sparse{
      .batch = 14 * 14 * 128, .channel = 2, .height = 14 * 128, .width = 128};
  const ConvTrial scattered({.direction = GetParam(),
                             .shape = square(2, 1, 64, 64, padded(14, 3, 1)),
                             .x_strides = sparse,
                             .y_strides = sparse});
  EXPECT_EQ(scattered.plan().config.loader, Loader::element);
  // In AMD's model, one step of that loader outweighs the other directions' fewer launches.
  if (support::device_info().target != Target::sm_90 && GetParam() != Direction::backward_weight)
    return;
  const ConvTrial tiny({.direction = GetParam(), .shape = square(1, 1, 3, 5, {3})});
  EXPECT_EQ(tiny.plan().config.loader, Loader::element);
}

INSTANTIATE_TEST_SUITE_P(, ConvRestaged, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
