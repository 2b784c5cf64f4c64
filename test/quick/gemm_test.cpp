// Each configuration, with enough steps for its main loop, and a tail on every axis.
#include <algorithm>
#include <tuple>

#include "instances/call.hpp"
#include "test/gemm/harness.hpp"
#include "test/weight_only/checkpoint.hpp"
#include "test/weight_only/gemm_trial.hpp"

namespace cohort::test {
namespace {

class QuickGemm : public DeviceTest {
 protected:
  static void expect_each_right(const GemmKind& kind, GemmMode mode = GemmMode::ragged_m) {
    const std::int64_t k = kind.codes ? (6 * 128) - 16 : (6 * 64) - 8;
    const auto form = mode == GemmMode::ragged_m ? precompiled::Operator::ragged_m
                                                 : precompiled::Operator::ragged_k;
    int count = 0;
    for (const Config& config : precompiled::configs(signature_of(kind, form))) {
      if (config.target != support::device_info().target) continue;
      ++count;
      const std::int64_t m = config.tile_m - 8;
      const std::int64_t n = config.tile_n - 8;
      const auto groups = mode == GemmMode::ragged_m
                              ? groups_of({m, 0}, {.n = n, .k = kind.is_mx() ? 6 * 128 : k})
                              : groups_of_depths({k - 3, 0}, {m, n});
      EXPECT_TRUE(runs_right(
          with_usual_scales({.mode = mode, .kind = kind, .groups = groups, .config = config})));
    }
    EXPECT_GT(count, 2);
  }
};

TEST_F(QuickGemm, Bf16) { expect_each_right({ElementType::bf16}); }

TEST_F(QuickGemm, WeightGradient) { expect_each_right(weight_gradient_kind, GemmMode::ragged_k); }

TEST_F(QuickGemm, Preshuffled) {
  expect_each_right({.in = ElementType::bf16, .b_layout = Layout::preshuffled});
  expect_each_right(block_fp8_kind(Layout::preshuffled));
}

TEST_F(QuickGemm, Fp8AndInt8) {
  expect_each_right(harness::native_kind({CodeType::bf8}, ElementType::f16));
  expect_each_right(harness::native_kind({CodeType::int8}, ElementType::f32));
}

TEST_F(QuickGemm, BlockScales) {
  expect_each_right(harness::native_kind({.scaling = Scaling::block}, ElementType::bf16));
}

TEST_F(QuickGemm, Mx) {
  expect_each_right(mx_kind(CodeType::fp8, CodeType::fp4));
  expect_each_right(mx_kind(CodeType::fp4, CodeType::fp4));
}

TEST_F(QuickGemm, ShuffledMxScales) {
  const ScaleFormat shuffled{Grouping::per_32, ScaleLayout::mx_shuffled};
  GemmProblem problem{.mode = GemmMode::ragged_m,
                      .kind = mx_kind(CodeType::fp8, CodeType::fp4),
                      .groups = {{200, 200, 384}},
                      .a_scales = shuffled,
                      .b_scales = shuffled};
  const auto form = precompiled::Operator::ragged_m;
  for (const Config& config : precompiled::configs(signature_of(problem.kind, form))) {
    problem.config = config;
    if (config.target == support::device_info().target && config.tile_m >= 128) {
      EXPECT_TRUE(runs_right_or_is_refused(problem));
    }
  }
}

// Twelve items, of which a block of a small device takes several.
TEST_F(QuickGemm, SplitKAndSeveralTilesOfABlock) {
  const auto configs = precompiled::configs(precompiled::signature_of(GroupedGemm<bf16>{}));
  const Config large = *std::ranges::find(configs, support::device_info().target, &Config::target);
  EXPECT_TRUE(runs_right({.mode = GemmMode::ragged_m,
                          .kind = {ElementType::bf16},
                          .groups = groups_of({9, 1, 20}, {.n = 24, .k = 5 * 64}),
                          .kbatch = 4,
                          .config = large}));
}

TEST_F(QuickGemm, Realigned) {
  for (const GemmProblem& problem :
       {GemmProblem{.mode = GemmMode::ragged_m,
                    .kind = {ElementType::bf16},
                    .groups = groups_of({130, 61}, {.n = 200, .k = 193})},
        GemmProblem{.mode = GemmMode::ragged_k,
                    .kind = weight_gradient_kind,
                    .groups = groups_of_depths({301, 70}, {.m = 267, .n = 250})}}) {
    EXPECT_NE(loader_for(problem), Loader::element);
    EXPECT_TRUE(sample_is_right(problem, 7));
  }
}

TEST_F(QuickGemm, Repack) {
  support::Random random(1);
  for (const auto& [format, code, scale] : {std::tuple{Checkpoint::awq, Scalar::int4, Scalar::f16},
                                            {Checkpoint::gptq, Scalar::int4, Scalar::f16},
                                            {Checkpoint::aiter_mx, Scalar::fp4, Scalar::e8m0}}) {
    const bool has_zeros = code == Scalar::int4;
    const Weights weights({code, scale, Grouping::per_32, 2, 32, 256}, has_zeros, random);
    const DeviceStack stack(weights);
    stack.repack(format, weights, has_zeros);
    EXPECT_EQ(stack.codes.download<std::uint8_t>(), weights.plain_codes());
    EXPECT_EQ(stack.scales.download<std::uint8_t>(), encode_scales(scale, weights.scales));
    if (!has_zeros) continue;
    EXPECT_EQ(stack.zeros.download<std::uint8_t>(), weights.zeros);
  }
}

TEST_F(QuickGemm, WeightOnly) {
  for (WeightOnlyCase problem : {WeightOnlyCase{.code = Scalar::int4, .has_zeros = true},
                                 {.code = Scalar::fp8},
                                 {.code = Scalar::fp4, .gates = Gates::interleaved}}) {
    for (const Config& config : device_configs(problem)) {
      problem.config = config;
      problem.rows = {config.tile_m - 3};
      problem.n = config.tile_n - 16;
      problem.k = config.loader == Loader::stream ? 1024 + 32 : (5 * 64) + 32;
      WeightOnlyTrial trial(problem);
      const Status status = trial.run();
      ASSERT_TRUE(status) << status.message();
      EXPECT_EQ(trial.check(), "") << problem.describe();
    }
  }
}

}  // namespace
}  // namespace cohort::test
