// Seeded random problems, with the configuration left to the library.
#include <cstdio>
#include <ctime>

#include "test/gemm/harness.hpp"
#include "test/gemm/random_problem.hpp"

namespace cohort::test {
namespace {

class GemmProperty : public DeviceTest {
 protected:
  static void expect_random_problems_right(GemmMode mode, Alignment alignment, std::uint64_t seed) {
    const int per_kind = support::is_emulator() ? 6 : 8;
    support::Random random(seed);
    for (const GemmKind& kind : harness::compiled_gemm_kinds()) {
      for (int i = 0; i < per_kind; ++i) {
        const GemmProblem problem = random_problem(kind, mode, alignment, random);
        ASSERT_TRUE(runs_right(problem, random.bits()));
      }
    }
  }
};

TEST_F(GemmProperty, AlignedLists) {
  expect_random_problems_right(GemmMode::list, Alignment::full, 1);
}

TEST_F(GemmProperty, ListsWithOddExtentsInAlignedStrides) {
  expect_random_problems_right(GemmMode::list, Alignment::strides, 2);
}

TEST_F(GemmProperty, UnalignedLists) {
  expect_random_problems_right(GemmMode::list, Alignment::none, 3);
}

TEST_F(GemmProperty, AlignedRaggedProblems) {
  expect_random_problems_right(GemmMode::ragged_m, Alignment::full, 4);
}

TEST_F(GemmProperty, RaggedProblemsWithOddExtentsInAlignedStrides) {
  expect_random_problems_right(GemmMode::ragged_m, Alignment::strides, 5);
}

TEST_F(GemmProperty, UnalignedRaggedProblems) {
  expect_random_problems_right(GemmMode::ragged_m, Alignment::none, 6);
}

TEST_F(GemmProperty, TheEmulatorRunsA512CubedProductFastEnough) {
  if (!support::is_emulator()) GTEST_SKIP() << "this is about the emulator";
  const GemmTrial trial({.groups = {{512, 512, 512}}});
  // Processor time, so that a busy machine does not fail the test.
  const std::clock_t start = std::clock();
  ASSERT_TRUE(trial.enqueue());
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const double gflops = 2e-9 * trial.problem.multiply_adds() / seconds;
  std::printf("%.2f GFLOP/s\n", gflops);
  EXPECT_GT(gflops, 0.5);
  EXPECT_TRUE(trial.is_right());
}

TEST_F(GemmProperty, TheHarnessCatchesOneWrongElementAndOneStrayWrite) {
  GemmTrial trial({.groups = {{.m = 5, .n = 7, .k = 90, .e_stride = 8}}});
  EXPECT_FALSE(trial.is_right()) << "E is still poison";
  ASSERT_TRUE(trial.runs_right());

  const support::DeviceMatrix& e = trial.operands.e.groups[0];
  const std::vector<double> right = e.download();
  std::vector<double> wrong = right;
  wrong.back() += 0.05;
  e.upload(wrong);
  EXPECT_FALSE(trial.is_right());

  e.upload(right);
  ASSERT_TRUE(trial.is_right());
  support::device_fill(e.data + (e.columns * size_of(e.type)), 0, 1);
  EXPECT_FALSE(trial.is_right());
}

}  // namespace
}  // namespace cohort::test
