#pragma once

#include <cstdint>

#include "cohort/core/macros.hpp"

namespace cohort::detail {

struct QuotientRemainder {
  int quotient;
  int remainder;
};

/// Division by a run-time constant as a multiply and a shift. The host makes the constants.
/// Exact for divisors from 1 and dividends from 0, both up to 2^31 - 1.
class FastDivisor {
 public:
  FastDivisor() = default;

  // With 2^(shift-1) < divisor <= 2^shift, the multiplier 2^(31+shift) / divisor, rounded up, fits
  // 32 bits, and its error times any 31-bit dividend stays below one step of the quotient.
  constexpr explicit FastDivisor(int divisor) : divisor_(divisor) {
    const auto wide = static_cast<std::uint64_t>(divisor);
    while ((std::uint64_t{1} << shift_) < wide) ++shift_;
    multiplier_ =
        static_cast<std::uint32_t>(((std::uint64_t{1} << (31 + shift_)) + wide - 1) / wide);
  }

  [[nodiscard]] COHORT_HOST_DEVICE constexpr int divisor() const { return divisor_; }

  [[nodiscard]] COHORT_HOST_DEVICE constexpr int divide(int dividend) const {
    const std::uint32_t doubled = static_cast<std::uint32_t>(dividend) * 2U;
    const auto high = static_cast<std::uint32_t>((std::uint64_t{doubled} * multiplier_) >> 32U);
    return static_cast<int>(high >> shift_);
  }

  [[nodiscard]] COHORT_HOST_DEVICE constexpr QuotientRemainder split(int dividend) const {
    const int quotient = divide(dividend);
    return {quotient, dividend - (quotient * divisor_)};
  }

 private:
  int divisor_ = 1;
  std::uint32_t multiplier_ = 0x80000000U;
  std::uint32_t shift_ = 0;
};

}  // namespace cohort::detail
