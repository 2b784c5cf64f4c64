// Every kind with 8- or 4-bit operands, a preshuffled B or a multi-D epilogue, in every form.

#include "support/error.hpp"
#include "test/gemm/harness.hpp"
#include "test/gemm/random_problem.hpp"
#include "test/support/emulator_settings.hpp"

namespace cohort::test {
namespace {

class GemmFormat : public DeviceTest {
 protected:
  static void expect_random_problems_right(Alignment alignment, std::uint64_t seed) {
    support::Random random(seed);
    for (const GemmKind& kind : harness::device_gemm_kinds()) {
      for (const GemmMode mode : modes_of(kind)) {
        for (int i = 0; i < (support::is_emulator() ? 1 : 4); ++i) {
          const GemmProblem problem = random_problem(kind, mode, alignment, random);
          EXPECT_TRUE(runs_right(problem, random.bits()));
        }
      }
    }
  }

  /// Each format of either side, with another format on the other side.
  static void expect_every_scale_format_right(const GemmKind& kind, std::int64_t k) {
    const auto formats = scale_formats_of(kind);
    for (std::size_t i = 0; i < formats.size(); ++i) {
      std::size_t other = i;
      for (const GemmMode mode : {GemmMode::ragged_m, GemmMode::masked, GemmMode::list}) {
        other = (other + 2) % formats.size();
        EXPECT_TRUE(runs_right({.mode = mode,
                                .kind = kind,
                                .groups = groups_of({3, 130}, {.n = 137, .k = k}),
                                .unused_rows = 2,
                                .a_scales = formats[i],
                                .b_scales = formats[other],
                                .a_placement = {.guarded = false}}));
      }
    }
  }
};

TEST_F(GemmFormat, AlignedProblems) { expect_random_problems_right(Alignment::full, 21); }

TEST_F(GemmFormat, OddExtentsInAlignedStrides) {
  expect_random_problems_right(Alignment::strides, 22);
}

TEST_F(GemmFormat, UnalignedProblems) { expect_random_problems_right(Alignment::none, 23); }

TEST_F(GemmFormat, EveryKernelHandlesTilesAndTails) {
  support::Random random(24);
  for (const GemmKind& kind : harness::device_gemm_kinds()) {
    const std::int64_t step = kind.codes ? 128 : 64;
    std::vector<GemmMode> modes = modes_of(kind);
    std::erase(modes, GemmMode::ragged_k);
    for (const Config& config : harness::device_gemm_configs(kind)) {
      const GemmProblem problem = with_usual_scales(
          {.mode = modes[random.bits() % modes.size()],
           .kind = kind,
           .groups = groups_of({config.tile_m + 24, 0, 8},
                               {.n = config.tile_n + 40, .k = ((config.stages + 1) * step) + 32}),
           .persistent = random.one_in(2),
           .config = config});
      // Fast loaders need codes along K, and sm_90's large tile has no registers for MX scales.
      // main_loop_test.cpp has what the overlapping loops take.
      const bool may_be_refused = kind.a_layout == Layout::column_major ||
                                  (kind.is_mx() && config.target == Target::sm_90) ||
                                  (kind.codes && config.main_loop != MainLoop::plain);
      EXPECT_TRUE(may_be_refused ? runs_right_or_is_refused(problem) : runs_right(problem));
    }
  }
}

TEST_F(GemmFormat, UnalignedOperandsAreRealigned) {
  const std::int64_t scale = support::is_emulator() ? 1 : 4;
  for (const GemmKind& kind : harness::device_gemm_kinds()) {
    if (kind.a_layout != Layout::row_major || kind.b_layout != Layout::column_major) continue;
    for (const GemmMode mode : both_modes) {
      const GemmProblem problem = with_usual_scales(
          {.mode = mode,
           .kind = kind,
           .groups = groups_of({190 * scale, 5}, {.n = 250 * scale, .k = (256 * scale) + 10})});
      EXPECT_NE(loader_for(problem), Loader::element) << describe(problem);
      EXPECT_TRUE(sample_is_right(problem, 23));
    }
  }
}

TEST_F(GemmFormat, AlignedOperandsAlongKTakeAFastLoader) {
  for (const GemmKind& kind : harness::device_gemm_kinds()) {
    if (kind.a_layout != Layout::row_major) continue;
    const GemmProblem problem =
        with_usual_scales({.mode = GemmMode::ragged_m,
                           .kind = kind,
                           .groups = groups_of({200, 5}, {.n = 136, .k = 160})});
    EXPECT_NE(loader_for(problem), Loader::element) << describe(problem);
  }
}

TEST_F(GemmFormat, EveryScaleFormatAfterTheSum) {
  expect_every_scale_format_right(harness::native_kind({}, ElementType::f16), 48);
}

TEST_F(GemmFormat, EveryScaleFormatOfBlocks) {
  expect_every_scale_format_right(block_fp8_kind(), 272);
}

// Eleven scales to a row fill neither of the shuffled layouts' tiles.
TEST_F(GemmFormat, EveryScaleFormatOfMx) {
  expect_every_scale_format_right(
      harness::native_kind({CodeType::fp8, CodeType::fp4, Scaling::mx}, ElementType::f16), 352);
}

TEST_F(GemmFormat, SplitKGivesTheSameBitsInAnyOrderOfBlocksAndWaves) {
  for (const GemmKind& kind : harness::device_gemm_kinds()) {
    GemmTrial trial(with_usual_scales({.mode = GemmMode::ragged_m,
                                       .kind = kind,
                                       .groups = groups_of({33, 7}, {.n = 40, .k = 544}),
                                       .kbatch = 3}));
    ASSERT_TRUE(trial.runs_right());
    const std::vector<std::byte> first = trial.result_bits();
    const support::Graph graph = trial.capture();
    for (int run = 0; run < (support::is_emulator() ? 1 : 20); ++run) {
      set_emulator_seed(200 + run);
      trial.operands.e.buffer.poison();
      graph.replay(trial.stream);
      ASSERT_TRUE(trial.result_bits() == first) << describe(trial.problem);
    }
  }
}

TEST_F(GemmFormat, MultiDUnderSplitKInEveryForm) {
  const GemmKind kind{.multiplies_by_ds = true};
  for (const GemmMode mode : modes_of(kind)) {
    for (const int kbatch : {1, 2, 5}) {
      GemmProblem problem{.mode = mode,
                          .kind = kind,
                          .e_layout = kbatch == 2 && mode != GemmMode::masked ? Layout::column_major
                                                                              : Layout::row_major,
                          .groups = mode == GemmMode::ragged_k
                                        ? groups_of_depths({328, 0, 7}, {70, 40})
                                        : groups_of({70, 0, 7}, {.n = 40, .k = 328}),
                          .kbatch = kbatch,
                          .unused_rows = 3,
                          .zero_unused_rows = mode == GemmMode::ragged_m};
      pad_strides(problem, 8, 1);
      EXPECT_TRUE(runs_right(problem));
    }
  }
}

TEST_F(GemmFormat, TheHarnessCatchesOneWrongScale) {
  GemmTrial trial(with_usual_scales({.kind = block_fp8_kind(), .groups = {{5, 40, 384}}}));
  ASSERT_TRUE(trial.runs_right());
  std::vector<float> scales = trial.operands.a_scales.download<float>();
  scales.back() *= 2;
  trial.operands.a_scales.upload(scales);
  EXPECT_FALSE(trial.is_right());
}

}  // namespace
}  // namespace cohort::test
