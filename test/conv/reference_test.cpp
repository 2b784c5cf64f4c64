// The check itself must notice a wrong result, also where it only samples.
#include <limits>

#include "test/conv/harness.hpp"

namespace cohort::test {
namespace {

using ConvReference = DeviceTest;

void overwrite(ConvTrial& trial, const Index& at, double value) {
  harness::DeviceTensor& result = trial.operands.result();
  result.buffer.write(result.layout.offset(at) * size_of(result.layout.type),
                      support::encode(result.layout.type, std::vector{value}));
}

TEST_F(ConvReference, NoticesOneWrongElement) {
  for (const Direction direction : all_directions) {
    ConvTrial trial({.direction = direction, .shape = square(2, 2, 3, 3, padded(4, 3, 1))});
    ASSERT_TRUE(trial.runs_right());
    const Index at{1, 1, 2, 0, 1, 2};
    overwrite(trial, at, (trial.result().at(at) * 1.01) + 0.001);
    EXPECT_EQ(harness::verify(trial.operands).wrong, 1);
  }
}

TEST_F(ConvReference, SeveralThreadsCountEachWrongElementAndNameTheFirst) {
  ConvTrial trial({.shape = square(2, 1, 8, 64, {19})});
  ASSERT_TRUE(trial.runs_right());
  for (const Index& at : {Index{1, 0, 63, 0, 18, 18}, {0, 0, 5, 0, 1, 2}, {1, 0, 0, 0, 0, 0}}) {
    overwrite(trial, at, 1000);
  }
  const harness::ConvVerification outcome = harness::verify(trial.operands);
  EXPECT_EQ(outcome.checked, 2 * 64 * 19 * 19);
  EXPECT_EQ(outcome.wrong, 3);
  EXPECT_TRUE(outcome.first_mismatch.starts_with("y" + harness::describe(Index{0, 0, 5, 0, 1, 2})));
}

TEST_F(ConvReference, ASampleStillFindsAnUnwrittenElement) {
  ConvTrial trial({.shape = square(2, 2, 8, 8, {8})});
  ASSERT_TRUE(trial.runs_right());
  overwrite(trial, {1, 0, 3, 0, 4, 5}, std::numeric_limits<double>::quiet_NaN());
  const harness::ConvVerification outcome = harness::verify(trial.operands, 1);
  EXPECT_LT(outcome.checked, 20);
  EXPECT_EQ(outcome.wrong, 1);
}

TEST_F(ConvReference, NoticesAWriteIntoAGap) {
  ConvTrial trial({.shape = {.width = {2}}, .y_strides = ImageStrides{.width = 2}});
  ASSERT_TRUE(trial.runs_right());
  trial.operands.y.buffer.write(2, std::vector<std::byte>(1));
  EXPECT_FALSE(trial.is_right());
}

}  // namespace
}  // namespace cohort::test
