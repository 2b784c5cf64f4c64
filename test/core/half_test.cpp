// The library's 16-bit conversions work on bits and support's on doubles. Each checks the other.
#include "cohort/core/half.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "support/element.hpp"
#include "support/random.hpp"

namespace cohort::test {
namespace {

template <class T>
class Half : public testing::Test {
 protected:
  static double value_of(unsigned code) {
    const auto bits = static_cast<std::uint16_t>(code);
    return support::load(support::element_type_of<T>, reinterpret_cast<const std::byte*>(&bits));
  }

  static std::uint16_t code_of(double value) {
    std::uint16_t bits = 0;
    support::store(support::element_type_of<T>, value, reinterpret_cast<std::byte*>(&bits));
    return bits;
  }
};

using HalfTypes = testing::Types<f16, bf16>;
TYPED_TEST_SUITE(Half, HalfTypes);

TYPED_TEST(Half, EveryCodeDecodesExactlyAndEncodesBack) {
  for (unsigned code = 0; code <= 0xffff; ++code) {
    const auto value =
        static_cast<float>(std::bit_cast<TypeParam>(static_cast<std::uint16_t>(code)));
    const double expected = this->value_of(code);
    if (std::isnan(expected)) {
      ASSERT_TRUE(std::isnan(value)) << code;
    } else {
      ASSERT_EQ(value, expected) << code;
      ASSERT_EQ(std::signbit(value), code >= 0x8000) << code;
      ASSERT_EQ(TypeParam(value).bits, code);
    }
  }
}

TYPED_TEST(Half, EveryMidpointRoundsToEvenAndItsNeighboursToTheNearer) {
  for (unsigned low = 0; std::isfinite(this->value_of(low)); ++low) {
    // Past the largest finite code, the step is the one that led up to it.
    const unsigned upper = std::isfinite(this->value_of(low + 1)) ? low + 1 : low;
    const double step = this->value_of(upper) - this->value_of(upper - 1);
    const auto middle = static_cast<float>(this->value_of(low) + (step / 2));
    for (const auto& [value, code] :
         {std::pair{std::nextafter(middle, 0.0F), low}, std::pair{middle, low + (low % 2)},
          std::pair{std::nextafter(middle, std::numeric_limits<float>::infinity()), low + 1}}) {
      ASSERT_EQ(TypeParam(value).bits, code) << value;
      ASSERT_EQ(TypeParam(-value).bits, code + 0x8000) << value;
      ASSERT_EQ(this->code_of(value), code) << value;
    }
  }
}

TYPED_TEST(Half, RandomFloatsRoundAlike) {
  support::Random random(1);
  for (int i = 0; i < 500'000; ++i) {
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(random.bits()));
    if (std::isnan(value)) continue;
    ASSERT_EQ(TypeParam(value).bits, this->code_of(value)) << value;
  }
}

TYPED_TEST(Half, NanStaysNanWhateverItsPayload) {
  for (const std::uint32_t bits :
       {0x7f800001U, 0x7f808000U, 0x7fc00000U, 0x7fffffffU, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(this->value_of(TypeParam(std::bit_cast<float>(bits)).bits))) << bits;
  }
}

TEST(HalfCodes, AreTheStandardOnes) {
  EXPECT_EQ(f16(1.0F).bits, 0x3c00);
  EXPECT_EQ(f16(-65504.0F).bits, 0xfbff);
  EXPECT_EQ(f16(0x1p-24F).bits, 0x0001);
  EXPECT_EQ(bf16(1.0F).bits, 0x3f80);
  EXPECT_EQ(bf16(-3.140625F).bits, 0xc049);
}

}  // namespace
}  // namespace cohort::test
