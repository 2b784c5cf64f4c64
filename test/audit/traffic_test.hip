// What the emulator counts of each operator: bank conflicts, and bytes against the least possible.
// Each case prints its figure.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <hip/emulator/control.hpp>
#include <string>

#include "moe/layer.hpp"
#include "support/describe.hpp"
#include "test/conv/harness.hpp"
#include "test/gemm/harness.hpp"
#include "test/quant/cases.hpp"

namespace cohort::test {
namespace {

class Traffic : public testing::Test {
 protected:
  void TearDown() override {
    emulator::set_compute_units(usual_units_);
    emulator::set_xcds(usual_xcds_);
  }

  template <class Trial>
  static emulator::Counters count(const Trial& trial) {
    emulator::start_counting();
    EXPECT_TRUE(trial.enqueue());
    return emulator::stop_counting();
  }

  static double ratio(const std::string& what, double counted, double base) {
    std::printf("%s: %.3f\n", what.c_str(), counted / base);
    return counted / base;
  }

  static double requested(const emulator::Counters& counters) {
    return static_cast<double>(counters.global_bytes_read + counters.global_bytes_written);
  }

 private:
  int usual_units_ = emulator::compute_units();
  int usual_xcds_ = emulator::xcds();
};

constexpr GemmKind bf16_kind{ElementType::bf16};

TEST_F(Traffic, AlignedGemmsMeetNoBankConflict) {
  for (const GemmKind& kind : {bf16_kind, weight_gradient_kind, block_fp8_kind()}) {
    for (const Config& config : harness::device_gemm_configs(kind)) {
      if (config.loader == Loader::element) continue;
      const auto counted = [&](std::int64_t k) {
        const GroupShape shape{config.tile_m, config.tile_n, k};
        return count(
            GemmTrial(with_usual_scales({.kind = kind, .groups = {shape}, .config = config})));
      };
      const emulator::Counters counters = counted(1024);
      // A stream's waves add their sums through LDS once a tile, which may conflict.
      const emulator::Counters allowed =
          config.loader == Loader::stream ? counted(0) : emulator::Counters{};
      SCOPED_TRACE(support::describe(config));
      EXPECT_GT(counters.lds_reads, allowed.lds_reads);
      EXPECT_EQ(counters.lds_read_conflicts, allowed.lds_read_conflicts);
      EXPECT_EQ(counters.lds_write_conflicts, allowed.lds_write_conflicts);
    }
  }
}

// An XCD's 32 tiles read at least 8 + 4 bands of A and B, and in plain order 16 + 2.
TEST_F(Traffic, ALargeGemmTakesTheLargeTileAndKeepsNeighboursOnOneDie) {
  emulator::set_compute_units(256);
  const GemmTrial trial(
      {.mode = GemmMode::ragged_m, .kind = bf16_kind, .groups = {{4096, 4096, 64}}});
  const emulator::Counters counters = count(trial);
  const auto least = static_cast<double>(counters.distinct_bytes_read);
  EXPECT_NEAR(ratio("requested by blocks", counters.global_bytes_read, least), 4096.0 / 256, 0.1);
  EXPECT_NEAR(ratio("read by XCDs", counters.die_bytes_read, least), 8.0 * (8 + 4) / 32, 0.01);
}

// Four of 32 groups are live, and have room for eight times their rows.
TEST_F(Traffic, LiveTilesAreDealtEvenlyToTheDevicesXcds) {
  const std::vector<Config> configs = harness::device_gemm_configs(bf16_kind);
  const Config narrow = *std::ranges::find(configs, 32, &Config::tile_m);
  for (const auto [xcds, units, tiles] :
       {std::array{8, 304, 17}, {8, 256, 23}, {6, 228, 17}, {4, 16, 19}}) {
    emulator::set_xcds(xcds);
    emulator::set_compute_units(units);
    std::vector<std::int64_t> rows(32);
    rows[1] = rows[2] = rows[11] = rows[30] = narrow.tile_m;
    for (const GemmMode mode : {GemmMode::masked, GemmMode::ragged_m}) {
      const emulator::Counters counters =
          count(GemmTrial({.mode = mode,
                           .kind = bf16_kind,
                           .groups = groups_of(rows, {.n = tiles * narrow.tile_n, .k = 8}),
                           .config = narrow,
                           .unused_rows = 7 * narrow.tile_m}));
      EXPECT_LE(ratio("busiest XCD", counters.busiest_die_instructions * xcds,
                      counters.matrix_instructions),
                1.15);
    }
  }
}

TEST_F(Traffic, DecodingRequestsEachLiveWeightOnce) {
  for (const GemmKind& kind : {bf16_kind, block_fp8_kind()}) {
    for (const int rows : {1, 16, 32}) {
      const GemmTrial trial({.mode = GemmMode::masked,
                             .kind = kind,
                             .groups = groups_of({rows, 0, rows, rows}, {.n = 256, .k = 512})});
      Plan plan{};
      support::check(trial.operands.call.plan(plan));
      EXPECT_LE(plan.config.tile_m, 32) << rows;
      const double line = kind.codes ? 512 : 1024;
      const double activations = 3 * rows * line * 256 / plan.config.tile_n;
      const double read = static_cast<double>(count(trial).global_bytes_read) - activations;
      EXPECT_NEAR(ratio("weights requested", read, 3 * 256 * line), 1, 0.01);
    }
  }
}

TEST_F(Traffic, OneTokenOfQwen3OccupiesMostComputeUnits) {
  using enum moe::Precision;
  const int units = support::device_info().target == Target::gfx942 ? 304 : 256;
  emulator::set_compute_units(units);
  for (const moe::Precision precision : {bf16, fp8, mxfp4, int4, fp8_fp4}) {
    // Only the chosen experts are made, which changes no tile.
    const moe::LayerShape qwen3{.tokens = 1,
                                .hidden = 2048,
                                .intermediate = 768,
                                .experts = 8,
                                .top_k = 8,
                                .precision = precision};
    const MoePlan plan = moe::Layer(qwen3, 1).plan;
    const double up_tiles = 8 * 2 * static_cast<double>(qwen3.intermediate) / plan.up.tile_n;
    const double down_tiles = 8 * static_cast<double>(qwen3.hidden) / plan.down.tile_n;
    EXPECT_GE(ratio(qwen3.describe(), std::min(up_tiles, down_tiles), units), 0.6);
  }
}

class HaloTraffic : public Traffic {
 protected:
  /// A 3x3 layer, on a device that gives each unit the work of a batch of 128 on 256 units.
  static void expect_within(double limit, int batch, int groups, int width, int size,
                            int stride = 1) {
    emulator::set_compute_units(2 * batch);
    for (const Direction direction : all_directions) {
      // At stride 1, backward-data is the forward kernel.
      if (direction == Direction::backward_data && stride == 1) continue;
      const ConvTrial trial(
          {.direction = direction,
           .shape = square(batch, groups, width, width, padded(size, 3, 1, stride))});
      const std::string what = harness::describe(trial.problem) + " " + name(direction);
      if (!trial.takes("halo") && !trial.takes("depthwise, window")) {
        EXPECT_TRUE(direction == Direction::backward_weight && (stride == 2 || width > 16)) << what;
        continue;
      }
      const emulator::Counters counters = count(trial);
      EXPECT_LE(ratio(what, requested(counters), trial.problem.element_bytes()), limit);
      // The threads' reads of their segment tables are counted too, and diverge. On gfx1250, 16
      // pixels at stride 2 lie in half of the banks whatever the pitch.
      const bool uses_half = support::device_info().target == Target::gfx1250 && stride == 2 &&
                             direction == Direction::forward;
      EXPECT_LE(ratio("  bank conflicts for each read", counters.lds_operand_conflicts,
                      counters.lds_reads),
                uses_half ? 2 : 0.05);
      std::printf("  %s\n", harness::describe(trial.plan()).c_str());
    }
  }
};

// Layers of ResNeXt and MobileNet.
TEST_F(HaloTraffic, GroupsOfUpTo16Channels) {
  expect_within(1.5, 2, 32, 4, 56);
  expect_within(1.5, 4, 32, 8, 28);
  expect_within(1.5, 1, 32, 8, 56, 2);
  expect_within(1.5, 8, 32, 16, 14);
  expect_within(1.5, 2, 144, 1, 56);
  expect_within(1.5, 1, 96, 1, 112, 2);
}

// Here a block's own weights or partial gradients weigh nearly as much as its few tiles.
TEST_F(HaloTraffic, WiderGroupsOnSmallImages) {
  expect_within(2.3, 4, 9, 24, 28);
  expect_within(2.3, 16, 32, 32, 7);
}

TEST_F(Traffic, QuantizationRequestsAtMostTwoPercentMoreThanItsTensors) {
  using quant::CodeType, quant::ScaleKind;
  emulator::set_compute_units(1);
  const quant::Problem problems[] = {
      {},
      {.layout = ScaleLayout::transposed},
      {.scale = ScaleKind::e8m0, .grouping = Grouping::per_32},
      {.code = CodeType::fp4, .scale = ScaleKind::e8m0, .grouping = Grouping::per_32},
      {.gated_silu = true},
      {.grouping = Grouping::per_row},
      {.grouping = Grouping::per_block}};
  for (quant::Problem problem : problems) {
    problem.rows = 128;
    problem.cols = 7168;
    quant::Tensors tensors(problem);
    tensors.fill_random(1);
    emulator::start_counting();
    tensors.quantize();
    EXPECT_LE(ratio(problem.describe(), requested(emulator::stop_counting()), problem.traffic()),
              1.02);
  }
}

}  // namespace
}  // namespace cohort::test
