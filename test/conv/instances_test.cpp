// What cohort_conv_instances holds. This file sees no GPU header.
#include <gmock/gmock.h>

#include "support/error.hpp"
#include "test/conv/harness.hpp"

namespace cohort::test {
namespace {

using ConvInstances = DeviceTest;

// Spelt out here, so that a name dropped from the generator's lists fails the test.
constexpr ImageLayout layouts[] = {ImageLayout::nhwgc, ImageLayout::gnhwc, ImageLayout::ngchw};
constexpr ElementType types[] = {ElementType::f16, ElementType::bf16, ElementType::f32};

std::vector<ConvProblem> every_kind(ImageLayout layout) {
  std::vector<ConvProblem> kinds;
  for (const ElementType type : types) {
    ConvProblem kind{.type = type, .layout = layout, .shape = square(2, 2, 3, 5, {3, 2})};
    for (const Direction direction : all_directions) {
      kind.direction = direction;
      kinds.push_back(kind);
    }
    kind.float_gradient = true;
    kinds.push_back(kind);
  }
  return kinds;
}

TEST_F(ConvInstances, EachRunsUnlessItsLayoutIsLeftOutAndRefusedByName) {
  for (const ImageLayout layout : layouts) {
    const bool is_kept = layout == ImageLayout::nhwgc || !COHORT_CHANNELS_LAST_ONLY;
    EXPECT_EQ(precompiled::has_layout(layout), is_kept);
    for (const ConvProblem& problem : every_kind(layout)) {
      const ConvTrial trial(problem);
      EXPECT_EQ(device_configs(problem).empty(), !is_kept);
      if (is_kept) {
        EXPECT_TRUE(trial.runs_right());
      } else {
        EXPECT_THAT(trial.enqueue().message(), testing::StartsWith(support::text(
                                                   "layout = ", name(layout), ": must be NHWGC")));
        EXPECT_TRUE(trial.wrote_nothing());
      }
    }
  }
}

TEST_F(ConvInstances, AnUnknownTypeIsRefused) {
  precompiled::Conv conv;
  conv.type = static_cast<precompiled::Type>(7);
  EXPECT_STREQ(precompiled::run(conv, {}).message(), "type = 7: must be from 0 to 2");
}

}  // namespace
}  // namespace cohort::test
