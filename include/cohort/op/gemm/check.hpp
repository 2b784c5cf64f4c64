// Checks a grouped GEMM's arguments, and turns them into records.
#pragma once

#include <cstdint>
#include <limits>

#include "cohort/core/checks.hpp"
#include "cohort/op/gemm/groups.hpp"

namespace cohort::detail {

/// A matrix as `count` contiguous lines of `length` elements.
struct Lines {
  std::int64_t count;
  std::int64_t length;

  Lines(Layout layout, std::int64_t rows, std::int64_t columns)
      : count(layout == Layout::row_major ? rows : columns),
        length(layout == Layout::row_major ? columns : rows) {}

  /// A single line has no stride to speak of, so it gets an aligned one.
  [[nodiscard]] std::int64_t stride(std::int64_t given) const {
    if (count <= 1 || length == 0) return round_up<std::int64_t>(length, chunk_bytes);
    return given == 0 ? length : given;
  }
};

/// For a matrix that will be accessed. `name...` is that of its pointer.
template <class T, class... Name>
Status check_matrix(const T* data, std::int64_t stride, Lines lines, const Name&... name) {
  COHORT_DETAIL_TRY(check_pointer(data, name...));
  if (stride < 0 || lines.stride(stride) < lines.length) {
    return invalid(name..., "_stride = ", stride, ": must be 0 (packed) or at least the ",
                   lines.length, " elements that it steps over");
  }
  return check_span(lines.stride(stride), lines.count, name..., "_stride");
}

/// What both forms have in common.
template <class In, class Out>
struct GemmLayouts {
  Layout a;
  Layout b;
  Layout e;

  template <class... Prefix>
  Status check(const GemmGroup<In, Out>& group, const Prefix&... prefix) const {
    if (group.m == 0 || group.n == 0) return {};
    if (group.k != 0) {
      COHORT_DETAIL_TRY(
          check_matrix(group.a, group.a_stride, {a, group.m, group.k}, prefix..., "a"));
      COHORT_DETAIL_TRY(
          check_matrix(group.b, group.b_stride, {b, group.k, group.n}, prefix..., "b"));
    }
    return check_matrix(group.e, group.e_stride, {e, group.m, group.n}, prefix..., "e");
  }

  /// For a group that has passed the checks.
  [[nodiscard]] GroupRecord record(const GemmGroup<In, Out>& group) const {
    if (group.m == 0 || group.n == 0) return {};
    const std::int64_t e_stride = Lines(e, group.m, group.n).stride(group.e_stride);
    const bool e_vectors = e == Layout::row_major && is_aligned(group.e, chunk_bytes) &&
                           e_stride % chunk_elements<Out> == 0 &&
                           group.n % chunk_elements<Out> == 0;
    return {.a = group.a,
            .b = group.b,
            .e = group.e,
            .a_stride = Lines(a, group.m, group.k).stride(group.a_stride),
            .b_stride = Lines(b, group.k, group.n).stride(group.b_stride),
            .e_stride = e_stride,
            .m = static_cast<int>(group.m),
            .n = static_cast<int>(group.n),
            .k = static_cast<int>(group.k),
            .e_vectors = e_vectors ? 1 : 0};
  }
};

inline Status check_options(int kbatch, Layout e_layout) {
  COHORT_DETAIL_TRY(check_range(kbatch, 1, std::numeric_limits<int>::max(), "kbatch"));
  return check_range(static_cast<int>(e_layout), 0, 1, "e_layout");
}

/// All rows as one group. Without groups, only zero_unused_rows touches any of them.
template <class In, class Out, Layout a, Layout b>
GemmGroup<In, Out> as_one_group(const GroupedGemm<In, Out, a, b>& gemm) {
  return {.a = gemm.a,
          .b = gemm.b,
          .e = gemm.e,
          .m = gemm.groups != 0 || gemm.zero_unused_rows ? gemm.max_rows : 0,
          .n = gemm.n,
          .k = gemm.groups != 0 ? gemm.k : 0,
          .a_stride = gemm.a_stride,
          .b_stride = gemm.b_stride,
          .e_stride = gemm.e_stride};
}

template <class In, class Out, Layout a, Layout b>
std::int64_t b_group_stride(const GroupedGemm<In, Out, a, b>& gemm) {
  if (gemm.groups <= 1 || gemm.max_rows == 0 || gemm.n == 0 || gemm.k == 0) return 0;
  if (gemm.b_group_stride != 0) return gemm.b_group_stride;
  const Lines lines(b, gemm.k, gemm.n);
  return lines.count * (gemm.b_stride == 0 ? lines.length : gemm.b_stride);
}

template <class In, class Out, Layout a, Layout b>
Status check_gemm(const GroupedGemm<In, Out, a, b>& gemm) {
  COHORT_DETAIL_TRY(check_extent(gemm.groups, "groups"));
  COHORT_DETAIL_TRY(check_extent(gemm.max_rows, "max_rows"));
  COHORT_DETAIL_TRY(check_extent(gemm.n, "n"));
  COHORT_DETAIL_TRY(check_extent(gemm.k, "k"));
  COHORT_DETAIL_TRY(check_options(gemm.kbatch, gemm.e_layout));
  if (gemm.groups != 0) COHORT_DETAIL_TRY(check_pointer(gemm.row_ends, "row_ends"));
  COHORT_DETAIL_TRY(GemmLayouts<In, Out>{a, b, gemm.e_layout}.check(as_one_group(gemm)));
  COHORT_DETAIL_TRY(check_range(gemm.b_group_stride, 0, max_span, "b_group_stride"));
  return check_span(b_group_stride(gemm), gemm.groups, "b_group_stride");
}

template <class In, class Out, Layout a, Layout b>
Status check_gemm(const GroupedGemmList<In, Out, a, b>& list) {
  COHORT_DETAIL_TRY(check_extent(std::ssize(list.groups), "groups.size()"));
  COHORT_DETAIL_TRY(check_options(list.kbatch, list.e_layout));
  for (std::size_t i = 0; i < list.groups.size(); ++i) {
    const GemmGroup<In, Out>& group = list.groups[i];
    COHORT_DETAIL_TRY(check_extent(group.m, "groups[", i, "].m"));
    COHORT_DETAIL_TRY(check_extent(group.n, "groups[", i, "].n"));
    COHORT_DETAIL_TRY(check_extent(group.k, "groups[", i, "].k"));
    COHORT_DETAIL_TRY(GemmLayouts<In, Out>{a, b, list.e_layout}.check(group, "groups[", i, "]."));
  }
  return {};
}

}  // namespace cohort::detail
