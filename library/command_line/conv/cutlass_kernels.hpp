// What a pattern of cutlass_profiler's --kernels says of the problem.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conv/problem.hpp"

namespace cohort::harness {

/// A member is empty if kernels that differ in it would match.
struct KernelPattern {
  std::optional<Direction> direction;
  /// Of the inputs.
  std::optional<support::ElementType> type;
  std::optional<int> dimensions;
};

/// `list` has commas between its patterns. Throws an Error that starts with `label` if one asks for
/// an operation or a type that cohort does not have.
std::vector<KernelPattern> read_kernel_patterns(const std::string& label, const std::string& list);

}  // namespace cohort::harness
