// cohort's calls behind plain C++, so that each kernel is compiled once for all that use it.
#pragma once

#include "cohort/core/plan.hpp"
#include "cohort/core/status.hpp"
#include "cohort/core/workspace.hpp"
#include "support/device.hpp"

namespace cohort::moe {

/// A .hip source includes instantiate.hpp and says `template struct Instance<Args>;`.
template <class Args>
struct Instance {
  /// Only a GEMM sets the configuration.
  static Status prepare(const Args& args, Plan& chosen);
  static Status enqueue(const Args& args, Workspace workspace, const support::DeviceStream& stream);
};

}  // namespace cohort::moe
