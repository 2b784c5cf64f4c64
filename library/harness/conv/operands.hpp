#pragma once

#include <array>
#include <cstdint>

#include "conv/problem.hpp"
#include "conv/tensor.hpp"

namespace cohort::harness {

/// A problem's device memory, poisoned, and the call that runs on it.
struct ConvOperands {
  /// Throws Error, before it allocates anything, if the shape is invalid or does not fit.
  explicit ConvOperands(const ConvProblem& problem);

  /// The one of x, w and y that the direction writes.
  [[nodiscard]] const DeviceTensor& result() const;
  DeviceTensor& result();
  std::array<DeviceTensor*, 2> inputs();
  /// Fills the inputs, gaps included, at copy speed.
  void fill_random(std::uint64_t seed);

  DeviceTensor x;
  DeviceTensor w;
  DeviceTensor y;
  precompiled::Conv call;
};

}  // namespace cohort::harness
