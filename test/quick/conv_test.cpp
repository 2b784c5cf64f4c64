#include "test/conv/harness.hpp"

namespace cohort::test {
namespace {

class QuickConv : public DeviceTest {
 protected:
  /// With `spoiled`, also the paths that keep Inf and NaN in their places.
  static void expect_right_by(std::string_view algorithm, ConvProblem problem, int spoiled = 0) {
    if (!precompiled::has_layout(problem.layout)) return;
    int taken = 0;
    for (const Direction direction : all_directions) {
      problem.direction = direction;
      ConvTrial trial(problem);
      if (spoiled != 0) ConvTrial::spoil(*trial.operands.inputs()[0], spoiled);
      taken += trial.takes(algorithm) ? 1 : 0;
      EXPECT_TRUE(trial.runs_right());
    }
    EXPECT_GT(taken, 0) << algorithm << " for " << describe(problem);
  }
};

TEST_F(QuickConv, ImplicitGemm) {
  for (const ElementType type : {ElementType::f16, ElementType::f32}) {
    for (const Direction direction : all_directions) {
      EXPECT_TRUE(runs_right_in_every_kernel(
          {.direction = direction, .type = type, .shape = square(2, 1, 72, 24, padded(9, 3, 1))}));
    }
  }
}

// One shape for each class of register slots.
TEST_F(QuickConv, Halo) {
  expect_right_by("halo", {.shape = square(2, 8, 4, 4, padded(14, 3, 1))}, 3);
  expect_right_by("halo", {.shape = square(1, 4, 8, 8, padded(14, 5, 2))});
  expect_right_by("halo", {.shape = square(4, 4, 16, 16, padded(14, 3, 1, 2))});
  expect_right_by("halo", {.shape = square(1, 4, 4, 4, padded(14, 7, 3))});
  expect_right_by("halo",
                  {.shape = {2, 8, 4, 4, padded(3, 3, 1), padded(7, 3, 1), padded(8, 3, 1)}});
}

TEST_F(QuickConv, Depthwise) {
  for (const ElementType type : {ElementType::f16, ElementType::f32}) {
    expect_right_by("depthwise", {.type = type, .shape = square(2, 6, 1, 1, padded(12, 9, 4, 3))});
    expect_right_by("depthwise", {.type = type, .shape = square(2, 6, 1, 1, padded(13, 3, 1, 2))});
  }
}

TEST_F(QuickConv, SmallFilters) {
  for (const ConvAxis& axis : {padded(14, 3, 1), padded(12, 5, 2), padded(12, 3, 1, 2)}) {
    for (const ElementType type : {ElementType::f16, ElementType::bf16, ElementType::f32})
      expect_right_by("depthwise, window", {.type = type, .shape = square(2, 6, 1, 1, axis)}, 2);
  }
  for (const std::int64_t filter : {3, 4})
    expect_right_by("depthwise, window", {.shape = {9, 6, 1, 1, {}, {}, padded(20, filter, 2)}});
  for (const ConvAxis& axis : {padded(14, 1, 0), padded(16, 3, 1), padded(10, 5, 2),
                               padded(10, 7, 3), padded(12, 3, 1, 2), padded(12, 5, 2, 2)}) {
    expect_right_by("planar, direct",
                    {.layout = ImageLayout::ngchw, .shape = square(2, 5, 1, 1, axis)});
  }
}

TEST_F(QuickConv, Stem) {
  expect_right_by("stem", {.shape = square(2, 1, 3, 40, padded(30, 7, 3, 2))}, 2);
}

TEST_F(QuickConv, Banded) {
  for (const ImageLayout layout : {ImageLayout::nhwgc, ImageLayout::ngchw}) {
    expect_right_by("banded", {.layout = layout,
                               .shape = square(device_factor(), 16, 1, 1, padded(32, 21, 10))});
  }
  expect_right_by("banded", {.shape = square(1, 16, 1, 1, padded(24, 13, 6))});
}

TEST_F(QuickConv, Planar) {
  for (const ConvShape& shape :
       {square(2, 6, 1, 1, padded(13, 3, 1)), square(2, 3, 2, 4, padded(13, 5, 2, 2))}) {
    expect_right_by("planar", {.layout = ImageLayout::ngchw, .shape = shape});
  }
}

TEST_F(QuickConv, Pointwise) {
  expect_right_by("pointwise", {.layout = ImageLayout::ngchw, .shape = square(2, 1, 72, 48, {12})});
}

TEST_F(QuickConv, MergedPixels) {
  expect_right_by("implicit GEMM on merged pixels",
                  {.shape = square(8 * device_factor(), 1, 30, 26, {14})});
}

TEST_F(QuickConv, Restaged) {
  expect_right_by("restaged",
                  {.layout = ImageLayout::ngchw, .shape = square(2, 1, 40, 48, padded(9, 3, 1))});
  expect_right_by("restaged", {.shape = square(2, 1, 3, 32, padded(20, 3, 1))});
}

}  // namespace
}  // namespace cohort::test
