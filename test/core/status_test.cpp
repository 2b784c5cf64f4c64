#include "cohort/core/status.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>

namespace cohort::test {
namespace {

TEST(Status, IsSuccessWithoutAMessageByDefault) {
  const Status status;
  EXPECT_TRUE(status);
  EXPECT_EQ(status.code(), StatusCode::ok);
  EXPECT_STREQ(status.message(), "");
}

TEST(Status, JoinsTextsAndIntegersOfAnyWidth) {
  const Status status(StatusCode::no_device, "m = ", std::numeric_limits<std::int64_t>::min(),
                      std::string(" or "), std::numeric_limits<std::uint64_t>::max());
  EXPECT_FALSE(status);
  EXPECT_EQ(status.code(), StatusCode::no_device);
  EXPECT_STREQ(status.message(), "m = -9223372036854775808 or 18446744073709551615");
}

TEST(Status, CutsALongMessageShort) {
  const Status status = detail::invalid(std::string(250, 'x'), 1234567890, "more");
  EXPECT_EQ(status.message(), std::string(250, 'x') + "12345");
}

TEST(Status, ACopyOwnsItsMessage) {
  Status original = detail::invalid("first");
  const Status copy = original;
  original = detail::invalid("second");
  EXPECT_STREQ(copy.message(), "first");
}

TEST(Status, TryReturnsTheFirstFailure) {
  const auto steps = []() -> Status {
    COHORT_DETAIL_TRY(Status());
    COHORT_DETAIL_TRY(detail::invalid("second"));
    return detail::invalid("third");
  };
  EXPECT_STREQ(steps().message(), "second");
}

}  // namespace
}  // namespace cohort::test
