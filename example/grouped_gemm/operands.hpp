#pragma once

#include <cstdint>
#include <vector>

#include "grouped_gemm/call.hpp"
#include "grouped_gemm/problem.hpp"
#include "support/device_buffer.hpp"
#include "support/device_matrix.hpp"

namespace cohort::example {

/// One of A, B and E for all groups, in one buffer. A matrix without elements has a null pointer.
struct GemmOperand {
  support::DeviceBuffer buffer;
  std::vector<support::DeviceMatrix> groups;
};

/// A problem's device memory, poisoned, and the call that runs on it.
struct GemmOperands {
  /// Throws Error, before it allocates anything, if the problem does not fit the device.
  explicit GemmOperands(const GemmProblem& problem);

  /// Fills A and B, gaps included, at copy speed.
  void fill_random(std::uint64_t seed);

  GemmOperand a;
  GemmOperand b;
  GemmOperand e;
  /// In ragged_m: the group ends, and E's rows after the last.
  support::DeviceBuffer row_ends;
  support::DeviceMatrix unused_e;
  GemmCall call;
};

}  // namespace cohort::example
