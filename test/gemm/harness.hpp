#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <vector>

#include "grouped_gemm/operands.hpp"
#include "grouped_gemm/reference.hpp"
#include "support/device.hpp"
#include "test/support/device_test.hpp"

namespace cohort::test {

using example::GemmKind;
using example::GemmMode;
using example::GemmProblem;
using example::GroupShape;
using support::ElementType;

inline constexpr std::array both_modes{GemmMode::list, GemmMode::ragged_m};
inline constexpr std::array both_layouts{Layout::row_major, Layout::column_major};

/// Groups of these row counts that share everything else in `shape`.
std::vector<GroupShape> groups_of(const std::vector<std::int64_t>& rows, GroupShape shape);

/// A problem on the device. Its inputs and scales are random; every other byte is poison.
class GemmTrial {
 public:
  explicit GemmTrial(GemmProblem given, std::uint64_t seed = 1);

  Status enqueue() const { return operands.call.run(workspace.workspace(), stream); }
  [[nodiscard]] support::Graph capture() const;

  /// Runs the problem, waits, and asks `is_right`.
  [[nodiscard]] testing::AssertionResult runs_right() const;
  /// Every element matches the reference, and nothing else was written.
  [[nodiscard]] testing::AssertionResult is_right(
      const example::ReferenceEpilogue& epilogue = {}) const;
  /// E and the workspace are still all poison.
  [[nodiscard]] bool wrote_nothing() const;
  /// All of E's buffer, once the stream is idle.
  [[nodiscard]] std::vector<std::byte> result_bits() const;

  example::RaggedArguments& ragged() {
    return std::get<example::RaggedArguments>(operands.call.arguments);
  }
  example::ListArguments& list() {
    return std::get<example::ListArguments>(operands.call.arguments);
  }

  GemmProblem problem;
  example::GemmOperands operands;
  support::DeviceBuffer workspace;
  support::DeviceStream stream;

 private:
  [[nodiscard]] bool gaps_are_untouched() const;
  [[nodiscard]] testing::AssertionResult failure(const std::string& what) const;
};

inline testing::AssertionResult runs_right(const GemmProblem& problem, std::uint64_t seed = 1) {
  return GemmTrial(problem, seed).runs_right();
}

}  // namespace cohort::test
