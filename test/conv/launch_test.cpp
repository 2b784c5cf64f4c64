// What a launch promises: the same bits every time, graph capture, and nothing done when refused.
#include <gmock/gmock.h>

#include "support/error.hpp"
#include "test/conv/harness.hpp"
#include "test/support/emulator_settings.hpp"

namespace cohort::test {
namespace {

using testing::StartsWith;

class ConvLaunch : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  /// Merged, strided, and split. An fp32 gradient shows a change in the order of its additions.
  static ConvProblem problem() {
    return {.direction = GetParam(),
            .type = ElementType::bf16,
            .shape = square(support::is_emulator() ? 3 : 40, 4, 8, 8, padded(20, 3, 1, 2)),
            .float_gradient = true,
            .splits = support::is_emulator() ? 3 : 0};
  }

  static std::string refusal(const ConvTrial& trial) {
    const Status status = trial.enqueue();
    EXPECT_EQ(status.code(), StatusCode::invalid_argument);
    EXPECT_TRUE(trial.wrote_nothing());
    ConvPlan plan{};
    EXPECT_STREQ(precompiled::plan(trial.operands.call, plan).message(), status.message());
    EXPECT_EQ(precompiled::workspace_bytes(trial.operands.call), 0U);
    return status.message();
  }
};

TEST_P(ConvLaunch, GivesTheSameBitsInAnyOrderOfBlocksAndWaves) {
  ConvTrial trial(problem());
  ASSERT_TRUE(trial.runs_right());
  const std::vector<std::byte> first = trial.result_bits();
  for (int run = 0; run < (support::is_emulator() ? 2 : 30); ++run) {
    set_emulator_seed(100 + run);
    trial.operands.result().buffer.poison();
    support::check(trial.enqueue());
    ASSERT_TRUE(trial.result_bits() == first);
  }
}

TEST_P(ConvLaunch, GraphReplaysEqualTheDirectCallWhateverTheWorkspaceHolds) {
  ConvTrial trial(problem());
  const support::Graph graph(trial.stream, [&] { support::check(trial.enqueue()); });
  ASSERT_TRUE(trial.wrote_nothing()) << "capturing must run nothing";
  ASSERT_TRUE(trial.runs_right());
  const std::vector<std::byte> direct = trial.result_bits();
  for (int replay = 0; replay < (support::is_emulator() ? 2 : 30); ++replay) {
    trial.workspace.fill(static_cast<std::uint8_t>(replay * 85));
    trial.operands.result().buffer.poison();
    graph.replay(trial.stream);
    ASSERT_TRUE(trial.result_bits() == direct) << "replay " << replay;
  }
}

TEST_P(ConvLaunch, CallsOnOneStreamMayShareAWorkspace) {
  const ConvTrial first(problem(), 1);
  const ConvTrial second(problem(), 2);
  for (int call = 0; call < (support::is_emulator() ? 2 : 20); ++call) {
    support::check(precompiled::run((call % 2 == 0 ? first : second).operands.call,
                                    first.workspace.workspace(), first.stream.handle()));
  }
  EXPECT_TRUE(first.is_right());
  EXPECT_TRUE(second.is_right());
}

TEST_P(ConvLaunch, RefusesAFactorThatDoesNotDivideTheGroups) {
  ConvTrial trial(problem());
  trial.operands.call.num_groups_to_merge = 3;
  EXPECT_EQ(
      refusal(trial),
      "num_groups_to_merge = 3: the number of groups, 4, must be divisible by the merge factor");
}

TEST_P(ConvLaunch, RefusesABadShape) {
  ConvTrial trial(problem());
  ConvAxis& height = trial.operands.call.shape.height;
  height.filter = 23;
  EXPECT_THAT(refusal(trial), StartsWith("shape.height.filter = 23: "));
  height.stride = 0;
  EXPECT_THAT(refusal(trial), StartsWith("shape.height.stride = 0: "));
}

TEST_P(ConvLaunch, RefusesABadTensor) {
  ConvTrial trial(problem());
  precompiled::Conv& call = trial.operands.call;
  call.y.strides = call.dx.strides = ImageStrides{};
  call.dw.strides = FilterStrides{};
  EXPECT_THAT(refusal(trial), testing::HasSubstr("an output must not overlap itself"));
  call.x.data = call.dy.data = nullptr;
  EXPECT_THAT(refusal(trial), testing::MatchesRegex("(x|dy).data = null: .*"));
}

TEST_P(ConvLaunch, RefusesAResultOrAWorkspaceInsideAnInput) {
  for (const int merge : {0, 2}) {
    ConvProblem merged = problem();
    merged.num_groups_to_merge = merge;
    ConvTrial trial(merged);
    for (const harness::DeviceTensor* input : trial.operands.inputs()) {
      const std::vector<std::byte> before = input->buffer.download();
      std::byte* inside = input->data() + 16;
      precompiled::Conv call = trial.operands.call;
      EXPECT_THAT(precompiled::run(call, {inside, trial.workspace.bytes()}).message(),
                  testing::MatchesRegex(".* = [0-9]+: is written, so it must not overlap .*"));
      call.y.data = call.dx.data = call.dw.data = inside;
      // A real workspace could lie right after the input, where a longer result reaches it too.
      const Workspace far_away{reinterpret_cast<void*>(256), trial.workspace.bytes()};
      EXPECT_THAT(precompiled::run(call, far_away).message(),
                  testing::MatchesRegex("(y|dx|dw).data = .* must not overlap (x|w|dy).data = .*"));
      EXPECT_TRUE(input->buffer.download() == before);
    }
    EXPECT_TRUE(trial.wrote_nothing());
  }
}

TEST_P(ConvLaunch, RefusesAConfigurationThatItDoesNotHave) {
  ConvTrial trial(problem());
  trial.operands.call.config = Config{support::device_info().target, 48, 48};
  EXPECT_THAT(refusal(trial), StartsWith("config = "));
}

INSTANTIATE_TEST_SUITE_P(, ConvLaunch, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

using ConvOverlap = DeviceTest;

// As in DenseNet, where a layer appends its channels to those that it reads.
TEST_F(ConvOverlap, TheInputAndTheResultMayBeChannelsOfOneTensor) {
  constexpr ImageStrides half{
      .batch = 9 * 9 * 32, .group = 4, .channel = 1, .height = 9 * 32, .width = 32};
  const ConvTrial trial(
      {.shape = square(2, 4, 4, 4, padded(9, 3, 1)), .x_strides = half, .y_strides = half});
  constexpr std::size_t half_pixel = 32;
  const std::vector<std::byte> x = trial.operands.x.buffer.download();
  support::DeviceBuffer both(x.size() + half_pixel);
  both.write(0, x);
  precompiled::Conv call = trial.operands.call;
  call.x.data = both.data();
  call.y.data = both.data() + half_pixel - 8;
  EXPECT_THAT(precompiled::run(call, trial.workspace.workspace()).message(),
              StartsWith("y.data = "));
  call.y.data = both.data() + half_pixel;
  support::check(precompiled::run(call, trial.workspace.workspace(), trial.stream.handle()));

  ASSERT_TRUE(trial.runs_right());
  const harness::HostTensor apart = trial.result();
  const std::vector<std::byte> bytes = both.download();
  const harness::HostTensor appended{apart.layout, {bytes.begin() + half_pixel, bytes.end()}};
  EXPECT_EQ(appended.values(), apart.values());
}

using ConvSplit = DeviceTest;

TEST_F(ConvSplit, RefusesTooSmallAWorkspaceAndNegativeSplits) {
  ConvTrial trial(
      {.direction = Direction::backward_weight, .shape = square(4, 1, 8, 8, {20}), .splits = 2});
  const Workspace whole = trial.workspace.workspace();
  ASSERT_GT(whole.bytes, 0U);
  precompiled::Conv& call = trial.operands.call;
  EXPECT_THAT(precompiled::run(call, {whole.data, whole.bytes - 1}).message(),
              StartsWith("workspace.bytes = "));
  EXPECT_THAT(precompiled::run(call, {nullptr, whole.bytes}).message(),
              StartsWith("workspace.data = null"));
  call.splits = -1;
  EXPECT_THAT(precompiled::run(call, whole).message(), StartsWith("splits = -1: "));
  EXPECT_TRUE(trial.wrote_nothing());
}

}  // namespace
}  // namespace cohort::test
