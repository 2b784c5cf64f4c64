// What only the emulator can force or count. It aborts on any access outside a buffer or LDS, on a
// misaligned one, and on data used before its wait.
#include <gtest/gtest.h>
#include <hip/hip_runtime.h>

#include "cases.hpp"
#include "support/device.hpp"

namespace cohort::quant {
namespace {

/// On a device this small, small problems reach the kernels meant for large ones.
class OneComputeUnit : public testing::Test {
 protected:
  void SetUp() override { emulator::set_compute_units(1); }
  void TearDown() override { emulator::set_compute_units(usual_units_); }

  static detail::QuantKernel kernel_for(const Problem& problem) {
    return plan_for(problem, support::device_info().target, 1).kernel;
  }

  static emulator::Counters count(const Tensors& tensors) {
    emulator::start_counting();
    tensors.quantize();
    support::synchronize();
    return emulator::stop_counting();
  }

 private:
  int usual_units_ = emulator::compute_units();
};

TEST_F(OneComputeUnit, TheWideBlockTakesEveryMix) {
  support::Random random(1);
  for (const ElementType type : input_types) {
    for (const auto& [code, scale] : mixes()) {
      const Problem problem{
          .rows = 43,
          .cols = 400,
          .experts = 2,
          .type = type,
          .code = code,
          .scale = scale,
          .grouping = random.pick({Grouping::per_32, Grouping::per_64, Grouping::per_128}),
          .layout = random.pick({ScaleLayout::row_major, ScaleLayout::transposed}),
          .live_counts = {43, 18},
          .gated_silu = random.one_in(3)};
      ASSERT_EQ(plan_for(problem, support::device_info().target, 1).grid.threads, 256);
      expect_right(problem, unguarded);
    }
  }
}

TEST_F(OneComputeUnit, BlocksLoopOverTheirExpertsTiles) {
  for (const Grouping grouping : {Grouping::per_64, Grouping::per_row, Grouping::per_block}) {
    std::vector<std::int32_t> counts(16);
    counts[3] = 131;
    counts[15] = 40;
    const Problem problem{
        .rows = 131, .cols = 528, .experts = 16, .grouping = grouping, .live_counts = counts};
    ASSERT_EQ(plan_for(problem, support::device_info().target, 1).blocks, 16);
    Tensors tensors(problem);
    tensors.fill_random(2);
    tensors.quantize();
    EXPECT_EQ(tensors.check(), "");
    EXPECT_EQ(tensors.check_dequantize(), "");
  }
}

TEST_F(OneComputeUnit, EachLiveByteMovesOnce) {
  Tensors tensors({.rows = 200, .cols = 256, .live_counts = {0}});
  tensors.fill_random(3);
  const emulator::Counters idle = count(tensors);
  EXPECT_EQ(idle.global_bytes_written, 0U);
  tensors.set_live_counts({77});
  const emulator::Counters busy = count(tensors);
  EXPECT_EQ(busy.global_bytes_read - idle.global_bytes_read, 77U * 256 * 2);
  EXPECT_EQ(busy.global_bytes_written, 77U * (256 + 8));
}

class Staged : public OneComputeUnit {
 protected:
  void SetUp() override {
    if (support::device_info().target != Target::gfx1250) GTEST_SKIP() << "gfx1250 only";
    OneComputeUnit::SetUp();
  }

  static Problem staged(Problem problem) {
    problem.layout = ScaleLayout::transposed;
    EXPECT_EQ(kernel_for(problem), detail::QuantKernel::staged) << problem.describe();
    return problem;
  }
};

TEST_F(Staged, TakesEveryMixWithRaggedEdges) {
  support::Random random(4);
  for (const auto& [code, scale] : mixes()) {
    const Problem problem =
        staged({.rows = 129,
                .cols = 912,
                .type = random.pick({ElementType::bf16, ElementType::f16}),
                .code = code,
                .scale = scale,
                .grouping = random.pick({Grouping::per_32, Grouping::per_64, Grouping::per_128}),
                .x_stride = random.pick({0, 920})});
    expect_right(problem, unguarded);
  }
}

TEST_F(Staged, ASurplusBlockLeavesBeforeItLoads) {
  Tensors tensors(staged({.rows = 128, .cols = 1024, .live_counts = {0}}), unguarded);
  tensors.fill_random(5);
  const emulator::Counters idle = count(tensors);
  EXPECT_EQ(idle.lds_reads, 0U);
  EXPECT_EQ(tensors.check(), "");

  // 8 of the 32 blocks have a row, which is all that they load.
  tensors.set_live_counts({1});
  const emulator::Counters busy = count(tensors);
  EXPECT_EQ(busy.global_bytes_read - idle.global_bytes_read, 1024U * 2);
  EXPECT_EQ(tensors.check(), "");
}

TEST_F(Staged, StaysWithinTheRowsThatTheDeviceCounts) {
  for (const std::int32_t live : {1, 15, 16, 17, 31, 32, 33, 300}) {
    // The buffers end with the last live row.
    Tensors tensors({.rows = live,
                     .cols = 1024,
                     .scale = ScaleKind::e8m0,
                     .layout = ScaleLayout::transposed,
                     .live_counts = {live}},
                    unguarded);
    tensors.upload(varied_values(tensors.problem(), live));
    Problem claimed = tensors.problem();
    claimed.rows = 4096;
    ASSERT_TRUE(quantize(staged(claimed), tensors.pointers()));
    EXPECT_EQ(tensors.check(), "") << live;
  }
}

TEST_F(Staged, ReadsLdsInAlignedVectors) {
  Tensors tensors(staged({.rows = 128, .cols = 1024}));
  tensors.fill_random(6);
  constexpr unsigned wave_bytes = 32 * 16;
  EXPECT_EQ(count(tensors).lds_reads, 128U * 1024 * 2 / wave_bytes);
  EXPECT_EQ(tensors.check(), "");
}

TEST_F(Staged, RefillsItsTwoSlotsInAnyOrderOfWaves) {
  const std::uint64_t usual_seed = emulator::seed();
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    emulator::set_seed(seed);
    // 128 tiles for the 64 blocks of a launch with live counts.
    const Problem problem = staged({.rows = 512, .cols = 1024, .live_counts = {500}});
    ASSERT_EQ(plan_for(problem, Target::gfx1250, 1).blocks, 64);
    expect_right(problem);
  }
  emulator::set_seed(usual_seed);
}

}  // namespace
}  // namespace cohort::quant
