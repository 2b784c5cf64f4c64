#pragma once

#include "cohort/core/status.hpp"
#include "cohort/core/target.hpp"

namespace cohort::pytorch {

/// That of the current device.
Status current_target(Target& target);

}  // namespace cohort::pytorch
