// Convolution as plain fp64 loops, and the comparison of a result with it.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>

#include "conv/operands.hpp"
#include "support/tolerance.hpp"

namespace cohort::harness {

/// Does to the sum at an index of the result what the kernel's functor does. Several threads
/// call it at once.
using ConvReferenceEpilogue = std::function<void(support::ReferenceSum&, const Index&)>;

struct ConvVerification {
  std::int64_t elements = 0;
  std::int64_t checked = 0;
  std::int64_t wrong = 0;
  /// Empty if nothing is wrong.
  std::string first_mismatch;
};

inline constexpr double every_element = std::numeric_limits<double>::infinity();

/// Compares every element if that takes at most `budget` multiply-adds. Otherwise it compares the
/// corners, as many random elements as the budget allows, and elements that are still poison.
ConvVerification verify(const ConvOperands& operands, double budget = every_element,
                        const ConvReferenceEpilogue& epilogue = {});

}  // namespace cohort::harness
