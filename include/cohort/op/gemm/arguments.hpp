// What a caller says about a grouped GEMM. Plain C++: it needs no GPU compiler.
#pragma once

#include <cstdint>
#include <span>

namespace cohort {

enum class Layout : std::uint8_t { row_major, column_major };

/// E = A x B for groups that share N and K, with the row counts on the device.
///
/// A is [max_rows, k], each group's B is [k, n] and E is [max_rows, n]. The default column-major B
/// is a stack of weights stored [groups, n, k]. A stride counts the elements from one row (or
/// column, if column-major) to the next; 0 means packed. The layouts of A and B select the kernel,
/// which is why they are template arguments and E's is not.
template <class In, class Out = In, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
struct GroupedGemm {
  const In* a = nullptr;
  const In* b = nullptr;
  Out* e = nullptr;
  /// Device memory: the row at which each group ends, without a leading 0. An end is read as no
  /// less than those before it and no more than max_rows.
  const std::int32_t* row_ends = nullptr;
  std::int64_t groups = 0;
  std::int64_t max_rows = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t e_stride = 0;
  /// Elements from one group's B to the next; 0 means that they follow each other.
  std::int64_t b_group_stride = 0;
  Layout e_layout = Layout::row_major;
  /// Splits K into this many parts, whose fp32 sums are added in a fixed order.
  int kbatch = 1;
  /// A persistent launch fills the device once and loops over tiles; otherwise a block takes one.
  bool persistent = true;
  /// Also write zeros to E's rows from the last end to max_rows, which otherwise stay untouched.
  bool zero_unused_rows = false;
};

/// One E [m, n] = A [m, k] x B [k, n]. Strides are as in GroupedGemm.
template <class In, class Out = In>
struct GemmGroup {
  const In* a = nullptr;
  const In* b = nullptr;
  Out* e = nullptr;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t e_stride = 0;
};

/// E = A x B for groups that each have their own sizes, pointers and strides.
template <class In, class Out = In, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
struct GroupedGemmList {
  /// Host memory. It is read during the call only, also under graph capture.
  std::span<const GemmGroup<In, Out>> groups;
  Layout e_layout = Layout::row_major;
  int kbatch = 1;
  bool persistent = true;
};

/// Where in E a value is going. For GroupedGemm, `row` counts packed rows; for a list, the group's.
struct GemmPosition {
  int row;
  int column;
  int group;
};

}  // namespace cohort
