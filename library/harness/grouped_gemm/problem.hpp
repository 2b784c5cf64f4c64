// A grouped GEMM without its memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cohort/core/checks.hpp"
#include "grouped_gemm/call.hpp"
#include "grouped_gemm/scales.hpp"
#include "support/device_buffer.hpp"
#include "support/device_matrix.hpp"

namespace cohort::harness {

/// The largest M, N or K.
inline constexpr std::int64_t max_size = detail::max_extent;

enum class GemmMode : std::uint8_t { list, ragged_m, ragged_k, masked, device_list };

constexpr bool is_list(GemmMode mode) {
  return mode == GemmMode::list || mode == GemmMode::device_list;
}

/// A stride of 0 means packed.
struct GroupShape {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t e_stride = 0;
};

struct GemmProblem {
  GemmMode mode = GemmMode::list;
  GemmKind kind;
  Layout e_layout = Layout::row_major;
  /// Unless they are a list, there is at least one, and they differ only in `m` (ragged_k: `k`).
  std::vector<GroupShape> groups;
  int kbatch = 1;
  bool persistent = true;
  std::optional<Config> config;

  /// Room after the last group: rows in ragged_m, depth in ragged_k. In masked, after the largest.
  std::int64_t unused_rows = 0;
  bool zero_unused_rows = false;
  /// Of the operand that is a stack: E in ragged_k, and otherwise B.
  std::int64_t group_stride = 0;

  std::optional<ScaleFormat> a_scales;
  std::optional<ScaleFormat> b_scales;

  support::Placement a_placement;
  support::Placement b_placement;
  support::Placement e_placement;

  /// The sizes of the matrices that hold group `i` in memory, with the others if they are packed.
  [[nodiscard]] GroupShape stored_shape(std::size_t i) const;
  [[nodiscard]] double multiply_adds() const;
  /// The elements of A, B and E, each counted once.
  [[nodiscard]] double element_bytes() const;
};

struct GroupMatrices {
  support::DeviceMatrix a, b, e;
};

/// A group's types, extents and layouts in memory, without pointers. Two fp4 values are one
/// element, and a column of a preshuffled B holds 16 of the matrix that it stands for.
GroupMatrices matrices_of(const GemmProblem& problem, const GroupShape& shape);

const char* name(GemmMode mode);

/// Every field, on one line.
std::string describe(const GemmProblem& problem);

}  // namespace cohort::harness
