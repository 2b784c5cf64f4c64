// Seeded random problems against the fp64 reference.
#include <algorithm>
#include <tuple>

#include "support/describe.hpp"
#include "support/error.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

using Kind = std::tuple<Direction, ImageLayout, ElementType>;

class ConvProperty : public DeviceTest, public testing::WithParamInterface<Kind> {};

TEST_P(ConvProperty, MatchesTheReference) {
  const auto [direction, layout, type] = GetParam();
  if (!precompiled::has_layout(layout)) GTEST_SKIP() << "this build has no " << name(layout);
  support::Random random = random_for((static_cast<int>(direction) * 9) +
                                      (static_cast<int>(layout) * 3) + static_cast<int>(type));
  const int rounds = (support::is_emulator() ? 2 : 8) * (layout == ImageLayout::nhwgc ? 2 : 1);
  for (int round = 0; round < rounds; ++round) {
    for (const Channels channels : {Channels::wide, Channels::narrow, Channels::odd}) {
      const ConvProblem problem = random_problem({direction, type, layout}, channels, random);
      ASSERT_TRUE(runs_right(problem, random.bits()));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , ConvProperty,
    testing::Combine(testing::ValuesIn(all_directions),
                     testing::Values(ImageLayout::nhwgc, ImageLayout::gnhwc, ImageLayout::ngchw),
                     testing::Values(ElementType::f16, ElementType::bf16, ElementType::f32)),
    [](const testing::TestParamInfo<Kind>& kind) {
      return support::text(name(std::get<0>(kind.param)), '_', name(std::get<1>(kind.param)), '_',
                           name(std::get<2>(kind.param)));
    });

class ConvPinned : public DeviceTest, public testing::WithParamInterface<Direction> {};

TEST_P(ConvPinned, EachConfigurationMatchesTheReferenceOrRefuses) {
  support::Random random = random_for(100 + static_cast<int>(GetParam()));
  const std::vector<Config> configs = device_configs({GetParam()});
  ASSERT_FALSE(configs.empty());
  for (const Config& config : configs) {
    const int wanted = support::is_emulator() ? 4 : 24;
    int ran = 0;
    for (int draw = 0; ran < wanted && draw < 50 * wanted; ++draw) {
      const ConvProblem kind{.direction = GetParam(),
                             .type = random.pick({ElementType::f16, ElementType::bf16}),
                             .config = config};
      const auto channels = random.pick({Channels::wide, Channels::narrow, Channels::odd});
      const ConvProblem problem = random_problem(kind, channels, random);
      const ConvTrial trial(problem, random.bits());
      if (trial.fits_its_config()) {
        ASSERT_TRUE(trial.runs_right());
        EXPECT_EQ(trial.plan().config, config);
        ++ran;
      } else {
        ASSERT_EQ(trial.enqueue().code(), StatusCode::invalid_argument);
        ASSERT_TRUE(trial.wrote_nothing());
      }
    }
    EXPECT_EQ(ran, wanted) << support::describe(config) << " takes hardly any problem";
  }
}

TEST_P(ConvPinned, EachConfigurationWalksSeveralTilesEachWay) {
  int widest = 0;
  for (const Config& config : device_configs({GetParam()})) {
    widest = std::max({widest, config.tile_m, config.tile_n});
  }
  const std::int64_t channels = widest + 8;
  EXPECT_TRUE(runs_right_in_every_kernel(
      {.direction = GetParam(),
       .shape = {1, 1, channels, channels, {}, {}, padded(widest + 5, 2, 1)}}));
}

INSTANTIATE_TEST_SUITE_P(, ConvPinned, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
