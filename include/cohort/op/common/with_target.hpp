#pragma once

#include <type_traits>

#include "cohort/arch/target.hpp"
#include "cohort/core/status.hpp"

namespace cohort::detail {

/// Calls `action` with the device's target as a type.
template <Target target = Target::gfx942, class Action>
Status with_target(Target actual, const Action& action) {
  if constexpr (is_enabled(target)) {
    if (actual == target) return action(std::integral_constant<Target, target>{});
  }
  if constexpr (target == Target::sm_90) {
    return Status(StatusCode::no_device, "no kernel was compiled for this device");
  } else {
    return with_target<static_cast<Target>(static_cast<int>(target) + 1)>(actual, action);
  }
}

}  // namespace cohort::detail
