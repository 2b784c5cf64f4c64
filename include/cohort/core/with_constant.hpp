#pragma once

#include <type_traits>

#include "cohort/core/macros.hpp"

namespace cohort::detail {

/// Calls `action` with a value from `least` to `most` as a type: for an instruction's immediate, or
/// for a loop that is to be fully unrolled.
template <int least, int most, class Action>
COHORT_DEVICE auto with_constant(int value, const Action& action) {
  if constexpr (most > least) {
    if (value < most) return with_constant<least, most - 1>(value, action);
  }
  return action(std::integral_constant<int, most>{});
}

}  // namespace cohort::detail
