#pragma once

#include <cstddef>

#include "cohort/core/config.hpp"

namespace cohort {

/// How a call will run on the current device.
struct Plan {
  Config config;
  std::size_t workspace_bytes;
};

}  // namespace cohort
