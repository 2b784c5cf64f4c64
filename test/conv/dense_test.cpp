// Images whose K steps each lie within one tap, which sm_90's copy engine gathers.
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

class ConvDense : public DeviceTest, public testing::WithParamInterface<Direction> {
 protected:
  static bool has_copy_engine() { return support::device_info().target == Target::sm_90; }
};

TEST_P(ConvDense, RandomProblemsMatchTheReference) {
  support::Random random = random_for(300 + static_cast<int>(GetParam()));
  std::vector<Config> configs = device_configs({GetParam()});
  std::erase_if(configs, [](const Config& config) { return config.loader == Loader::element; });
  const int rounds = has_copy_engine() ? 80 : 3;
  int ran = 0;
  for (int round = 0; round < rounds; ++round) {
    const ConvProblem kind{.direction = GetParam(), .config = configs[round % configs.size()]};
    ConvTrial trial(random_problem(kind, Channels::whole_steps, random), random.bits());
    if (!trial.fits_its_config()) continue;
    ASSERT_TRUE(trial.runs_right());
    ++ran;
  }
  EXPECT_GE(ran, rounds / 3);
}

TEST_P(ConvDense, AxesOnEitherSideOfTheCopyEnginesLimits) {
  if (!has_copy_engine()) GTEST_SKIP() << "only sm_90 has these limits";
  const auto dilated = [](std::int64_t dilation, std::int64_t before, std::int64_t after) {
    return ConvAxis{70, 2, 1, dilation, before, after};
  };
  for (const ConvAxis& axis :
       {dilated(31, 16, 15), dilated(32, 16, 16), dilated(31, 15, 16), dilated(17, 17, 0),
        dilated(17, 0, 0), dilated(16, 0, 0), dilated(1, 0, 16), dilated(1, 0, 17),
        padded(70, 3, 1, 8), padded(70, 3, 1, 9)}) {
    for (int place = 0; place < 3; ++place) {
      ConvShape shape{2, 1, 64, 64, {2}, {2}, {2}};
      *harness::axes(shape)[place] = axis;
      EXPECT_TRUE(runs_right({.direction = GetParam(), .shape = shape}));
    }
  }
}

// Beyond 8 groups, the steps that are filled up hold the next group's values, and its Infs.
TEST_P(ConvDense, TapsAreFilledUpToWholeSteps) {
  if (!has_copy_engine()) GTEST_SKIP() << "only sm_90 gathers whole steps";
  for (const std::int64_t groups : {1, 3, 9}) {
    for (const ConvAxis& axis : {padded(9, 3, 1), padded(9, 3, 1, 2), padded(9, 1, 0)}) {
      ConvProblem problem{.direction = GetParam(), .shape = square(3, groups, 120, 184, axis)};
      for (const Config& config : device_configs(problem)) {
        problem.config = config;
        ConvTrial trial(problem);
        if (config.loader != Loader::box) continue;
        ConvTrial::spoil(*trial.operands.inputs()[0], 2);
        ASSERT_TRUE(trial.enqueue());
        trial.stream.synchronize();
        EXPECT_EQ(harness::verify(trial.operands, 2e7).first_mismatch, "")
            << harness::describe(trial.plan());
      }
    }
  }
}

// An Inf at a row's end must not reach the next row, which follows it in the tile.
TEST_P(ConvDense, TapsShareATileOfPixels) {
  if (!has_copy_engine() || GetParam() == Direction::backward_weight)
    GTEST_SKIP() << "only sm_90 shares them, in forward and backward-data";
  for (const ConvAxis& width : {padded(57, 3, 1), ConvAxis{60, 2}, ConvAxis{41, 4, 1, 1, 3, 0},
                                ConvAxis{50, 3, 1, 5, 5, 7}, padded(33, 9, 4)}) {
    for (const std::int64_t channels : {64, 96}) {
      const ConvShape shape{3, 2, channels, channels, {}, padded(7, 2, 1), width};
      for (const Config& config : device_configs({GetParam()})) {
        if (config.loader != Loader::box) continue;
        ConvTrial trial({.direction = GetParam(), .shape = shape, .config = config});
        ConvTrial::spoil(*trial.operands.inputs()[0], 4);
        trial.checked_terms = 2e7;
        EXPECT_TRUE(trial.runs_right());
      }
    }
  }
}

// The spoilt image is x, whose Infs must reach only the taps that read them.
TEST_P(ConvDense, PanelsOverlap) {
  if (!has_copy_engine() || GetParam() != Direction::backward_weight)
    GTEST_SKIP() << "only in sm_90's backward-weight";
  int round = 0;
  for (const ConvAxis& width :
       {padded(8, 3, 1), padded(56, 3, 1), padded(72, 3, 1), padded(26, 3, 0),
        ConvAxis{16, 3, 1, 1, 2, 0}, ConvAxis{38, 3, 1, 5, 5, 7}, ConvAxis{8, 3, 1, 15, 15, 15}}) {
    for (const ConvShape& shape : {ConvShape{3, 1, 64, 64, {}, padded(7, 3, 1), width},
                                   ConvShape{2, 2, 120, 136, {3, 2}, padded(5, 2, 1, 2), width}}) {
      for (const Config& config : device_configs({GetParam()})) {
        if (config.tile_n != 192) continue;
        ConvTrial trial(
            {.direction = GetParam(), .shape = shape, .splits = ++round % 3, .config = config});
        ConvTrial::spoil(*trial.operands.inputs()[0], 4);
        trial.checked_terms = 2e7;
        EXPECT_TRUE(trial.runs_right());
      }
    }
  }
}

TEST_P(ConvDense, BlocksTakeSeveralTiles) {
  if (!has_copy_engine()) GTEST_SKIP() << "the emulator's few units take several anyway";
  for (const ConvShape& shape :
       {square(31, 1, 256, 256, padded(29, 3, 1, 2)), square(9, 2, 64, 384, padded(41, 3, 1)),
        square(33, 4, 68, 68, padded(27, 1, 0)), square(21, 1, 128, 512, padded(27, 1, 0, 2))}) {
    for (const Config& config : device_configs({GetParam()})) {
      const ConvTrial trial({.direction = GetParam(), .shape = shape, .config = config});
      if (config.loader == Loader::element || !trial.fits_its_config()) continue;
      ASSERT_TRUE(trial.enqueue());
      trial.stream.synchronize();
      // The usual sample would take minutes.
      EXPECT_EQ(harness::verify(trial.operands, 2e7).first_mismatch, "")
          << harness::describe(trial.plan());
    }
  }
}

TEST_P(ConvDense, ManyWeightsInFewSplits) {
  if (GetParam() != Direction::backward_weight) GTEST_SKIP() << "only gradients are added up";
  for (const bool float_gradient : {false, true}) {
    EXPECT_TRUE(runs_right({.direction = GetParam(),
                            .shape = {1, 1, 1024, 1024, {}, {}, {float_gradient ? 3 : 70}},
                            .float_gradient = float_gradient,
                            .splits = 2}));
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvDense, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
