// A result is Inf or NaN exactly where the definition makes it so. The reference leaves out the
// terms that fall on padding, so no Inf here meets any.
#include <algorithm>
#include <cmath>
#include <limits>

#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

class ConvNonFinite : public DeviceTest, public testing::WithParamInterface<Direction> {};

/// For backward-weight, the image that has the padding: the other one is multiplied by it.
harness::DeviceTensor& image_of(ConvTrial& trial) {
  const bool is_y =
      trial.problem.direction == Direction::backward_data ||
      (trial.problem.direction == Direction::backward_weight && trial.problem.shape.transposed);
  return is_y ? trial.operands.y : trial.operands.x;
}

void put(harness::DeviceTensor& input, const Index& place, double value) {
  const harness::HostTensor before = input.download();
  ConvTrial::fill(input, [&](const Index& at) { return at == place ? value : before.at(at); });
}

std::int64_t count_nonfinite(const ConvTrial& trial) {
  return std::ranges::count_if(trial.result().values(), [](double x) { return !std::isfinite(x); });
}

TEST_P(ConvNonFinite, OneInfinityReachesOnlyTheResultsThatReadIt) {
  for (const auto& [groups, channels] : {std::pair{32, 1}, {32, 4}, {4, 8}, {2, 24}}) {
    for (const int merge : {0, groups}) {
      ConvTrial trial({.direction = GetParam(),
                       .shape = square(2, groups, channels, channels, padded(14, 3, 1)),
                       .num_groups_to_merge = merge});
      put(image_of(trial), {1, 1, 0, 0, 6, 7}, -infinity);
      ASSERT_TRUE(trial.runs_right());
      EXPECT_EQ(count_nonfinite(trial), 9 * channels) << describe(trial.problem);
    }
  }
}

TEST_P(ConvNonFinite, ANanInACornerReachesOnlyTheTapsThatReadIt) {
  // No tile of the halo kernel ends with these images.
  for (const auto& [size, channels] : {std::pair{10, 1}, {27, 1}, {10, 2}, {27, 2}}) {
    for (const std::int64_t corner : {0, size - 1}) {
      ConvTrial trial({.direction = GetParam(),
                       .shape = square(8, 16, channels, channels, padded(size, 3, 1))});
      ASSERT_TRUE(channels == 1 || trial.takes("halo"));
      put(image_of(trial), {7, 5, 0, 0, corner, corner}, std::numeric_limits<double>::quiet_NaN());
      ASSERT_TRUE(trial.runs_right());
      EXPECT_EQ(count_nonfinite(trial), 4 * channels);
    }
  }
}

TEST_P(ConvNonFinite, TheHaloKernelKeepsThemInPlace) {
  const std::int64_t batch = support::is_emulator() ? 3 : 40;
  ConvShape transposed = square(batch, 16, 1, 1, padded(28, 4, 1, 2));
  transposed.transposed = true;
  for (const ConvShape& shape :
       {square(batch, 24, 2, 2, padded(19, 3, 1, 2)), square(batch, 8, 4, 4, padded(30, 3, 1)),
        square(batch, 12, 1, 2, padded(13, 5, 2)), square(batch, 8, 2, 2, padded(16, 7, 3)),
        square(batch, 16, 1, 1, padded(28, 4, 1)), transposed,
        ConvShape{9 * batch, 20, 2, 2, {}, {}, padded(50, 3, 1)},
        ConvShape{batch, 16, 2, 2, padded(3, 3, 1), padded(13, 3, 1), padded(15, 3, 1)}}) {
    for (const ElementType type : {ElementType::f16, ElementType::bf16}) {
      ConvTrial trial({.direction = GetParam(), .type = type, .shape = shape});
      // At gfx942's rates, another algorithm is faster for this one gradient.
      const bool may_differ = shape.transposed && GetParam() == Direction::backward_weight &&
                              support::device_info().target == Target::gfx942;
      ASSERT_TRUE(may_differ || trial.takes("halo")) << describe(trial.problem);
      ConvTrial::spoil(image_of(trial), 7);
      ASSERT_TRUE(trial.runs_right());
    }
  }
}

TEST_P(ConvNonFinite, EveryConfigurationKeepsThemInPlace) {
  for (const std::int64_t channels : {2, 32}) {
    ConvProblem problem{.direction = GetParam(),
                        .shape = square(2, 4, channels, channels, padded(9, 3, 1, 2)),
                        .num_groups_to_merge = 4};
    for (const Config& config : device_configs(problem)) {
      problem.config = config;
      ConvTrial trial(problem);
      if (!trial.fits_its_config()) continue;
      ConvTrial::spoil(image_of(trial), 4);
      ASSERT_TRUE(trial.runs_right());
    }
  }
}

TEST_P(ConvNonFinite, RandomProblemsKeepThemInPlace) {
  support::Random random = random_for(300 + static_cast<int>(GetParam()));
  for (int round = 0; round < (support::is_emulator() ? 12 : 100); ++round) {
    const ConvProblem problem{
        .direction = GetParam(),
        .type = random.pick({ElementType::f16, ElementType::bf16, ElementType::f32})};
    ConvTrial trial(
        random_problem(problem, random.pick({Channels::narrow, Channels::odd}), random));
    ConvTrial::spoil(image_of(trial), random.between(1, 6));
    ASSERT_TRUE(trial.runs_right());
  }
}

TEST_P(ConvNonFinite, SoDoThoseOfTheOtherInput) {
  for (const int merge : {0, 8}) {
    // A 1x1 filter meets no padding in any direction.
    for (const int filter : {1, GetParam() == Direction::backward_data ? 1 : 3}) {
      ConvTrial trial({.direction = GetParam(),
                       .shape = square(4, 8, 4, 4, padded(19, filter, 0)),
                       .num_groups_to_merge = merge});
      ConvTrial::spoil(*trial.operands.inputs()[1], 4);
      ASSERT_TRUE(trial.runs_right());
    }
  }
}

TEST_P(ConvNonFinite, AWholeGroupOfNanLeavesTheOthersFinite) {
  for (const int merge : {0, 8}) {
    ConvTrial trial({.direction = GetParam(),
                     .shape = square(2, 8, 2, 2, padded(15, 3, 1)),
                     .num_groups_to_merge = merge});
    const harness::HostTensor before = image_of(trial).download();
    ConvTrial::fill(image_of(trial), [&](const Index& at) {
      return at[1] == 2 ? std::numeric_limits<double>::quiet_NaN() : before.at(at);
    });
    ASSERT_TRUE(trial.runs_right());
    EXPECT_EQ(8 * count_nonfinite(trial), harness::count(trial.result().layout.sizes));
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvNonFinite, testing::ValuesIn(all_directions),
                         [](const auto& direction) { return name(direction.param); });

}  // namespace
}  // namespace cohort::test
