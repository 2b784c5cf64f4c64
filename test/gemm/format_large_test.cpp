// Sizes that need a real GPU, for the kinds of format_test.cpp.
#include "test/gemm/random_problem.hpp"

namespace cohort::test {
namespace {

using GemmFormatLarge = LargeDeviceTest;

TEST_F(GemmFormatLarge, EveryBlockOfEveryKernelTakesSeveralTiles) {
  int turn = 0;
  for (const GemmKind& kind : harness::device_gemm_kinds()) {
    std::vector<GemmMode> modes = modes_of(kind);
    std::erase(modes, GemmMode::ragged_k);
    for (const Config& config : harness::device_gemm_configs(kind)) {
      const GemmProblem problem =
          with_usual_scales({.mode = modes[turn++ % modes.size()],
                             .kind = kind,
                             .groups = groups_of({2100, 0, 1, 1531, 777}, {.n = 4112, .k = 1184}),
                             .config = config});
      // GemmFormat.EveryKernelHandlesTilesAndTails checks the refusals.
      if (Plan plan{}; harness::GemmOperands(problem).call.plan(plan)) {
        EXPECT_TRUE(sample_is_right(problem));
      }
    }
  }
}

TEST_F(GemmFormatLarge, FewRowsInEachGroup) {
  for (const GemmMode mode : {GemmMode::ragged_m, GemmMode::masked}) {
    for (const Layout b_layout : {Layout::column_major, Layout::preshuffled}) {
      EXPECT_TRUE(sample_is_right(
          with_usual_scales({.mode = mode,
                             .kind = block_fp8_kind(b_layout),
                             .groups = std::vector<GroupShape>(6, {12, 3072, 5120})}),
          8));
    }
  }
}

TEST_F(GemmFormatLarge, AHasMoreThanTwoToThe31Elements) {
  EXPECT_TRUE(sample_is_right(
      with_usual_scales({.mode = GemmMode::ragged_m,
                         .kind = block_fp8_kind(),
                         .groups = groups_of({300000, 20000}, {.n = 64, .k = 8192})}),
      512));
}

}  // namespace
}  // namespace cohort::test
