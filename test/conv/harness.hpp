#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "conv/operands.hpp"
#include "conv/reference.hpp"
#include "support/device.hpp"
#include "test/support/device_test.hpp"

namespace cohort::test {

using harness::all_directions;
using harness::ConvProblem;
using harness::Direction;
using harness::Index;
using support::ElementType;

/// A 2D shape whose two axes are alike.
ConvShape square(std::int64_t batch, std::int64_t groups, std::int64_t in_channels,
                 std::int64_t out_channels, const ConvAxis& axis);
/// An axis with the same padding on both sides.
ConvAxis padded(std::int64_t size, std::int64_t filter, std::int64_t pad, std::int64_t stride = 1);

/// Scales a batch that fills the emulator's 8 compute units to one that fills this device.
inline int device_factor() { return std::max(support::device_info().compute_units / 8, 1); }

/// What the problem can pin on this device.
std::vector<Config> device_configs(const ConvProblem& problem);

/// The reference's multiply-adds for one result: a few seconds.
inline constexpr double usual_terms = 2e8;

/// A problem on the device. Its inputs are random; every other byte is NaN.
class ConvTrial {
 public:
  explicit ConvTrial(const ConvProblem& given, std::uint64_t seed = 1);

  Status enqueue() const;
  /// Throws Error if the problem is refused.
  [[nodiscard]] ConvPlan plan() const;
  /// False only where a pinned kernel, and not the one that takes everything, refuses the problem.
  [[nodiscard]] bool fits_its_config() const;

  /// Whether the name of the planned algorithm starts so.
  [[nodiscard]] bool takes(std::string_view algorithm) const;

  /// Runs the problem, waits, and asks `is_right`.
  [[nodiscard]] testing::AssertionResult runs_right() const;
  [[nodiscard]] testing::AssertionResult runs_right_by(std::string_view algorithm) const;
  /// The result matches the reference, and nothing else was written. It is sampled if it has more
  /// than `checked_terms`.
  [[nodiscard]] testing::AssertionResult is_right(
      const harness::ConvReferenceEpilogue& epilogue = {}) const;
  /// The result and the workspace are still all poison.
  [[nodiscard]] bool wrote_nothing() const;
  /// These wait for the stream.
  [[nodiscard]] std::vector<std::byte> result_bits() const;
  [[nodiscard]] harness::HostTensor result() const;

  /// Sets every element of an input by its index.
  static void fill(harness::DeviceTensor& input, const std::function<double(const Index&)>& value);
  /// Puts Inf, -Inf and NaN in turn at `count` places: the first and last element, then any.
  static void spoil(harness::DeviceTensor& input, std::int64_t count);

  ConvProblem problem;
  harness::ConvOperands operands;
  support::DeviceBuffer workspace;
  support::DeviceStream stream;
  double checked_terms = usual_terms;

 private:
  [[nodiscard]] testing::AssertionResult failure(const std::string& what) const;
};

inline testing::AssertionResult runs_right(const ConvProblem& problem, std::uint64_t seed = 1) {
  return ConvTrial(problem, seed).runs_right();
}

testing::AssertionResult runs_right_in_all_directions(ConvProblem problem);
/// With cohort's own choice, and with each configuration that takes the problem.
testing::AssertionResult runs_right_in_every_kernel(ConvProblem problem,
                                                    double checked_terms = usual_terms);

}  // namespace cohort::test
