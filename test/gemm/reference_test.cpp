// The check itself must notice a wrong result, on whichever thread it lies.
#include "test/gemm/harness.hpp"

namespace cohort::test {
namespace {

using GemmReference = DeviceTest;

TEST_F(GemmReference, CountsEachWrongElementAndNamesTheFirst) {
  const GemmTrial trial({.groups = groups_of({3, 200, 5}, {.n = 128, .k = 192})});
  ASSERT_TRUE(trial.runs_right());
  const auto overwrite = [&](int group, std::int64_t row, std::int64_t column) {
    const support::DeviceMatrix& e = trial.operands.e.groups[group];
    std::vector<double> values = e.download();
    values[(row * e.columns) + column] += 10;
    e.upload(values);
  };
  overwrite(1, 199, 127);
  overwrite(1, 7, 9);
  overwrite(2, 0, 0);
  const harness::Verification found = harness::verify(trial.operands);
  EXPECT_EQ(found.checked, 208 * 128);
  EXPECT_EQ(found.wrong, 3);
  EXPECT_TRUE(found.first_mismatch.starts_with("group 1, row 7, column 9 "));
}

}  // namespace
}  // namespace cohort::test
