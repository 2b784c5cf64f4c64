// A grouped GEMM without its memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cohort/core/checks.hpp"
#include "grouped_gemm/call.hpp"
#include "support/device_buffer.hpp"
#include "support/device_matrix.hpp"

namespace cohort::example {

/// The largest M, N or K.
inline constexpr std::int64_t max_size = detail::max_extent;

enum class GemmMode : std::uint8_t { list, ragged_m };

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
  /// In ragged_m there is at least one, and all but `m` is taken from the first.
  std::vector<GroupShape> groups;
  int kbatch = 1;
  bool persistent = true;
  std::optional<Config> config;

  // For ragged_m only.
  std::int64_t unused_rows = 0;
  bool zero_unused_rows = false;
  std::int64_t b_group_stride = 0;

  support::Placement a_placement;
  support::Placement b_placement;
  support::Placement e_placement;

  [[nodiscard]] double multiply_adds() const;
  /// The elements of A, B and E, each counted once.
  [[nodiscard]] double element_bytes() const;
};

struct GroupMatrices {
  support::DeviceMatrix a, b, e;
};

/// A group's types, extents and layouts, without pointers.
GroupMatrices matrices_of(const GemmProblem& problem, const GroupShape& shape);

const char* name(GemmMode mode);

/// Every field, on one line.
std::string describe(const GemmProblem& problem);

}  // namespace cohort::example
