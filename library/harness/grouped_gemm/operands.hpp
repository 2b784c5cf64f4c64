#pragma once

#include <cstdint>
#include <vector>

#include "grouped_gemm/call.hpp"
#include "grouped_gemm/input.hpp"
#include "grouped_gemm/problem.hpp"
#include "support/device_buffer.hpp"
#include "support/device_matrix.hpp"

namespace cohort::harness {

/// One of A, B and E for all groups, in one buffer. A matrix without elements has a null pointer.
struct GemmOperand {
  support::DeviceBuffer buffer;
  /// As `matrices_of` describes them.
  std::vector<support::DeviceMatrix> groups;
};

/// A problem's device memory, poisoned, and the call that runs on it.
struct GemmOperands {
  /// Throws Error, before it allocates anything, if the problem does not fit the device.
  explicit GemmOperands(const GemmProblem& problem);

  /// Fills A, B and the Ds, gaps included, at copy speed, and draws the scales.
  void fill_random(std::uint64_t seed);

  GemmOperand a;
  GemmOperand b;
  GemmOperand e;
  /// D0 and D1, or none.
  std::vector<GemmOperand> ds;
  support::DeviceBuffer a_scales;
  support::DeviceBuffer b_scales;
  /// Each group's A and B with their scales.
  std::vector<GemmInput> a_inputs;
  std::vector<GemmInput> b_inputs;
  /// What tells the device of the groups: their ends, their row counts or their list.
  support::DeviceBuffer group_table;
  std::vector<support::DeviceBuffer> d_tables;
  /// In device_list: a flag for each group.
  support::DeviceBuffer skipped;
  /// In ragged_m: E's rows after the last group.
  support::DeviceMatrix unused_e;
  GemmCall call;
};

}  // namespace cohort::harness
