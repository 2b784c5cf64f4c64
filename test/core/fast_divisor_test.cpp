#include "cohort/core/fast_divisor.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <limits>

#include "support/random.hpp"

namespace cohort::test {
namespace {

constexpr std::int64_t largest = std::numeric_limits<int>::max();

/// The multiplier's error grows with the dividend and shows first just below a multiple, so a
/// divisor that is right around its last multiple is right everywhere.
testing::AssertionResult is_exact_at_the_edges(std::int64_t divisor) {
  const detail::FastDivisor fast(static_cast<int>(divisor));
  for (const std::int64_t edge : {std::int64_t{0}, divisor, largest / divisor * divisor, largest}) {
    for (std::int64_t dividend = edge - 1; dividend <= edge + 1; ++dividend) {
      if (dividend < 0 || dividend > largest) continue;
      const auto [quotient, remainder] = fast.split(static_cast<int>(dividend));
      if (quotient != dividend / divisor || remainder != dividend % divisor) {
        return testing::AssertionFailure() << dividend << " / " << divisor << " gave " << quotient;
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST(FastDivisor, IsExactForTheSmallestAndLargestDivisors) {
  for (std::int64_t i = 0; i < (1 << 18); ++i) {
    ASSERT_TRUE(is_exact_at_the_edges(1 + i));
    ASSERT_TRUE(is_exact_at_the_edges(largest - i));
  }
}

TEST(FastDivisor, IsExactAroundEveryPowerOfTwo) {
  for (int shift = 11; shift < 31; ++shift) {
    for (std::int64_t offset = -1024; offset <= 1024; ++offset) {
      ASSERT_TRUE(is_exact_at_the_edges((std::int64_t{1} << shift) + offset));
    }
  }
}

TEST(FastDivisor, IsExactForRandomOperands) {
  support::Random random(1);
  for (int i = 0; i < 200'000; ++i) {
    const auto divisor = static_cast<int>(random.between(1, largest >> random.between(0, 30)));
    const auto dividend = static_cast<int>(random.between(0, largest));
    ASSERT_TRUE(is_exact_at_the_edges(divisor));
    ASSERT_EQ(detail::FastDivisor(divisor).divide(dividend), dividend / divisor);
  }
}

TEST(FastDivisor, DividesByOneUnlessToldOtherwise) {
  EXPECT_EQ(detail::FastDivisor().divisor(), 1);
  EXPECT_EQ(detail::FastDivisor().divide(largest), largest);
}

}  // namespace
}  // namespace cohort::test
