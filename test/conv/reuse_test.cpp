// Planning once, and packing the weights once.
#include <gmock/gmock.h>

#include <set>

#include "support/error.hpp"
#include "test/conv/harness.hpp"

namespace cohort::test {
namespace {

class ConvReuse : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  static ConvProblem narrow_groups() {
    const std::int64_t batch = support::is_emulator() ? 2 : 300;
    return {.direction = GetParam(), .shape = square(batch, 8, 4, 4, padded(14, 3, 1))};
  }

  static std::vector<ConvProblem> one_for_each_algorithm() {
    constexpr auto ngchw = ImageLayout::ngchw;
    const std::int64_t batch = support::is_emulator() ? 2 : 40;
    std::vector<ConvProblem> problems{
        narrow_groups(),
        {.shape = square(batch, 16, 1, 1, padded(24, 13, 6))},
        {.shape = square(batch, 6, 1, 1, padded(13, 3, 1, 2))},
        {.filter_layout = FilterLayout::gkcyx, .shape = square(batch, 1, 72, 80, padded(9, 3, 1))},
        {.shape = square(batch, 57, 1, 1, padded(14, 3, 1))},
        {.layout = ngchw, .shape = square(batch, 6, 1, 1, padded(14, 3, 1))},
        {.layout = ngchw, .shape = square(batch, 1, 72, 48, {12})}};
    std::erase_if(problems, [](const auto& each) { return !precompiled::has_layout(each.layout); });
    for (ConvProblem& problem : problems) problem.direction = GetParam();
    return problems;
  }
};

TEST_P(ConvReuse, APlanServesOtherTensorsWithTheSameBits) {
  std::set<std::string> algorithms;
  for (const ConvProblem& problem : one_for_each_algorithm()) {
    const ConvPlan plan = ConvTrial(problem).plan();
    algorithms.insert(plan.algorithm);
    ConvTrial trial(problem, 2);
    support::check(trial.enqueue());
    const std::vector<std::byte> unplanned = trial.result_bits();
    trial.operands.result().buffer.poison();
    trial.operands.call.plan = &plan;
    EXPECT_TRUE(trial.runs_right_by(plan.algorithm));
    EXPECT_TRUE(trial.result_bits() == unplanned) << plan.algorithm;
  }
  EXPECT_GE(algorithms.size(), 5U);
}

TEST_P(ConvReuse, APlanForAnotherProblemIsRefused) {
  const ConvPlan plan = ConvTrial(narrow_groups()).plan();
  std::vector<ConvProblem> others(5, narrow_groups());
  ++others[0].shape.batch;
  others[1].x_placement.misalignment = 8;
  others[2].filter_layout = FilterLayout::gkcyx;
  others[3].type = ElementType::f32;
  others[4].direction =
      GetParam() == Direction::forward ? Direction::backward_data : Direction::forward;
  for (const ConvProblem& problem : others) {
    ConvTrial trial(problem);
    trial.operands.call.plan = &plan;
    EXPECT_THAT(trial.enqueue().message(), testing::StartsWith("plan = one for another problem"));
    EXPECT_TRUE(trial.wrote_nothing());
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvReuse, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

using ConvPackedWeights = ConvReuse;

TEST_P(ConvPackedWeights, StayInTheWorkspaceAndAreNotPackedAgain) {
  for (const ConvProblem& problem : one_for_each_algorithm()) {
    ConvTrial trial(problem);
    const ConvPlan plan = trial.plan();
    trial.operands.call.plan = &plan;
    support::check(trial.enqueue());
    const std::vector<std::byte> first = trial.result_bits();
    trial.operands.call.reuses_packed_weights = true;
    if (plan.workspace_bytes != 0) trial.operands.w.buffer.fill(0);
    for (int call = 0; call < 2; ++call) {
      trial.operands.result().buffer.poison();
      support::check(trial.enqueue());
      EXPECT_TRUE(trial.result_bits() == first) << plan.algorithm;
    }
  }
}

TEST_P(ConvPackedWeights, NeedAPlan) {
  ConvTrial trial(narrow_groups());
  trial.operands.call.reuses_packed_weights = true;
  EXPECT_THAT(trial.enqueue().message(), testing::StartsWith("reuses_packed_weights = true: "));
  EXPECT_TRUE(trial.wrote_nothing());
}

INSTANTIATE_TEST_SUITE_P(, ConvPackedWeights,
                         testing::Values(Direction::forward, Direction::backward_data),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
