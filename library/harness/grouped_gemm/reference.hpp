// Checks E on the device against plain fp64 sums of A and B on the device.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "grouped_gemm/operands.hpp"
#include "support/tolerance.hpp"

namespace cohort::harness {

struct Verification {
  std::int64_t checked = 0;
  std::int64_t wrong = 0;
  std::string first_mismatch;
};

/// Does to a reference sum what the kernel's epilogue did. The row counts from the group's first.
/// Several threads call it at once.
using ReferenceEpilogue = std::function<void(support::ReferenceSum&, GemmPosition)>;

/// A spacing at which a sample meets every tile of a large problem.
inline constexpr std::int64_t tile_spacing = 64;

/// The least power of two as a spacing at which `verify` takes no more than a few seconds.
std::int64_t affordable_spacing(const GemmProblem& problem);

/// Checks an element at random in every `spacing` by `spacing` block of each group's E, and its
/// last row and column likewise. A spacing of 1 checks every element.
Verification verify(const GemmOperands& operands, std::int64_t spacing = 1,
                    const ReferenceEpilogue& epilogue = {});

}  // namespace cohort::harness
