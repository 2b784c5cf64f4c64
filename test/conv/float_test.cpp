// float on the matrix unit.
#include <cmath>
#include <limits>

#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

class ConvFloat : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  static ConvProblem problem_of(const ConvShape& shape) {
    return {.direction = GetParam(), .type = ElementType::f32, .shape = shape};
  }
};

TEST_P(ConvFloat, AlignedProblemsLeaveTheElementLoader) {
  for (const ConvShape& shape :
       {square(3, 1, 68, 132, padded(7, 3, 1)), square(2, 16, 4, 4, padded(13, 3, 1, 2))}) {
    ConvTrial trial(problem_of(shape));
    EXPECT_NE(trial.plan().config.loader, Loader::element);
    EXPECT_TRUE(trial.runs_right());
    ConvTrial::spoil(*trial.operands.inputs()[0], 3);
    EXPECT_TRUE(trial.runs_right());
  }
}

TEST_P(ConvFloat, EveryKernelTakesSeveralTilesAndSteps) {
  EXPECT_TRUE(runs_right_in_every_kernel(
      problem_of(square(device_factor(), 1, 40, 136, padded(13, 3, 1)))));
}

TEST_P(ConvFloat, OtherImagesAreRestaged) {
  const std::int64_t batch = support::is_emulator() ? 12 : 120;
  for (const ImageLayout layout : {ImageLayout::nhwgc, ImageLayout::gnhwc, ImageLayout::ngchw}) {
    if (!precompiled::has_layout(layout)) continue;
    // Accesses of 1, 2 and 4 values.
    for (const std::int64_t length : {49, 50, 52}) {
      ConvProblem problem =
          problem_of({batch, 1, length == 50 ? 34 : 33, 35, {}, {}, padded(length, 3, 1)});
      problem.layout = layout;
      EXPECT_TRUE(ConvTrial(problem).runs_right_by("restaged implicit GEMM"));
    }
  }
}

TEST_P(ConvFloat, TheLargestValuesDoNotOverflow) {
  ConvTrial trial(problem_of(square(2, 1, 64, 64, {8})));
  ConvTrial::fill(*trial.operands.inputs()[0], [](const Index& at) {
    return at[2] == at[5] ? std::numeric_limits<float>::max() : 1.0;
  });
  ConvTrial::fill(*trial.operands.inputs()[1], [](const Index& /*at*/) { return 0x1p-9; });
  EXPECT_TRUE(trial.runs_right());
}

TEST_P(ConvFloat, OnlyAllowTf32RoundsTheOperands) {
  // Sums of these are exact, with the 12th bit and without it.
  constexpr double value = 1 + 0x1p-12;
  for (const bool allow_tf32 : {false, true}) {
    ConvTrial trial(problem_of(square(1, 1, 64, 64, {8})));
    trial.operands.call.allow_tf32 = allow_tf32;
    ConvTrial::fill(*trial.operands.inputs()[0], [](const Index& /*at*/) { return value; });
    ConvTrial::fill(*trial.operands.inputs()[1], [](const Index& /*at*/) { return 1.0; });
    ASSERT_TRUE(trial.enqueue());
    const bool rounds = allow_tf32 && support::device_info().target == Target::sm_90;
    for (const double sum : trial.result().values()) ASSERT_EQ(sum, rounds ? 64 : 64 * value);
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvFloat, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
