// A GEMM's types and layouts as values, and the rules that they put on a group. Lists on the device
// are checked there, so the rules compile for both sides.
#pragma once

#include <cstdint>

#include "cohort/core/checks.hpp"
#include "cohort/core/gating.hpp"
#include "cohort/kernel/gemm/groups.hpp"

namespace cohort::detail {

/// Every GemmGroup has this layout, whatever its types.
using AnyGroup = GemmGroup<void>;

COHORT_HOST_DEVICE bool has_products(const AnyGroup& group) {
  return group.m != 0 && group.n != 0 && group.k != 0;
}

enum class Flaw : std::uint8_t {
  none,
  null,
  misaligned,
  short_stride,
  long_stride,
  preshuffled_stride,
  unwanted_scales,
  grouping,
  scale_layout,
  many_scales
};

/// A matrix as `count` contiguous lines of `length` elements.
struct Matrix {
  const void* data;
  std::int64_t given_stride;
  std::int64_t count;
  std::int64_t length;
  int element_bytes;
  Layout layout;

  /// A single line has no stride to speak of, so it gets an aligned one.
  [[nodiscard]] COHORT_HOST_DEVICE std::int64_t stride() const {
    if (count <= 1 || length == 0) return round_up<std::int64_t>(length, chunk_bytes);
    return given_stride == 0 ? length : given_stride;
  }

  /// From one matrix of a packed stack to the next.
  [[nodiscard]] COHORT_HOST_DEVICE std::int64_t span() const {
    return count * (given_stride == 0 ? length : given_stride);
  }

  [[nodiscard]] COHORT_HOST_DEVICE Flaw flaw() const {
    if (count == 0 || length == 0) return Flaw::none;
    if (data == nullptr) return Flaw::null;
    if (!is_aligned(data, element_bytes)) return Flaw::misaligned;
    if (layout == Layout::preshuffled && given_stride != 0) return Flaw::preshuffled_stride;
    if (given_stride < 0 || stride() < length) return Flaw::short_stride;
    return max(stride(), given_stride) <= max_span / count ? Flaw::none : Flaw::long_stride;
  }

  [[nodiscard]] COHORT_HOST_DEVICE MappedTensor mapped() const {
    const std::int64_t bytes = stride() * element_bytes;
    return {data, static_cast<int>(length), static_cast<int>(count), 1, bytes, bytes};
  }
};

struct OperandKind {
  int element_bytes;
  int element_values;  ///< 2 for 4-bit codes.
  Layout layout;
};

struct GemmKind {
  OperandKind a;
  OperandKind b;
  int e_bytes;
  Layout e_layout;
  Scaling scaling;
  int scale_bytes;
  bool may_have_zeros;
  bool gathered;
  bool gated;
  Gates gates;
  /// Whether unaligned operands are copies, whose lines go on with zeros to the end of a chunk.
  bool is_realigned;
  /// A's rows if it is gathered.
  std::int64_t source_rows;

  [[nodiscard]] COHORT_HOST_DEVICE constexpr bool has_bytes() const { return a.element_bytes == 1; }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr bool has_4bit() const {
    return a.element_values + b.element_values > 2;
  }
  /// Whether B has two rows for each of E's columns.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr bool has_pairs() const {
    return gated && gates != Gates::none;
  }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr bool a_along_k() const {
    return a.layout == Layout::row_major;
  }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr bool b_along_k() const {
    return b.layout != Layout::row_major;
  }
  /// The values in a K step.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int step() const { return 128 / a.element_bytes; }

  [[nodiscard]] COHORT_HOST_DEVICE std::int64_t a_rows(const AnyGroup& group) const {
    return gathered ? source_rows : group.m;
  }

  [[nodiscard]] COHORT_HOST_DEVICE std::int64_t b_rows(const AnyGroup& group) const {
    return has_pairs() ? 2 * group.n : group.n;
  }

  [[nodiscard]] COHORT_HOST_DEVICE Matrix matrix_a(const AnyGroup& group) const {
    return matrix(a, group.a, group.a_stride, a_rows(group), group.k, a_along_k());
  }

  [[nodiscard]] COHORT_HOST_DEVICE Matrix matrix_b(const AnyGroup& group) const {
    return matrix(b, group.b, group.b_stride, b_rows(group), group.k, b_along_k());
  }

  /// A (side 0) or B (side 1).
  [[nodiscard]] COHORT_HOST_DEVICE Matrix operand(const AnyGroup& group, int side) const {
    return side == 0 ? matrix_a(group) : matrix_b(group);
  }

  [[nodiscard]] COHORT_HOST_DEVICE Matrix matrix_e(const AnyGroup& group) const {
    return matrix({e_bytes, 1, e_layout}, group.e, group.e_stride, group.m, group.n,
                  e_layout == Layout::row_major);
  }

  /// For the scales of A (side 0) or B (side 1), a [rows, k] matrix.
  [[nodiscard]] COHORT_HOST_DEVICE Flaw flaw(int side, const Scales<const float>& scales,
                                             std::int64_t rows, std::int64_t k) const {
    const bool is_mx = scaling == Scaling::mx;
    const bool is_weight_only = scaling == Scaling::weight_only;
    if (rows == 0 || k == 0) return Flaw::none;
    if (scales.data == nullptr) return Flaw::none;
    if ((side == 0 ? a : b).element_bytes != 1) return Flaw::unwanted_scales;
    if (!is_aligned(scales.data, scale_bytes)) return Flaw::misaligned;
    const Grouping grouping = scales.grouping;
    const bool whole_k = grouping == Grouping::per_row || grouping == Grouping::per_matrix;
    const bool by_steps = grouping == Grouping::per_128 || grouping == Grouping::per_block;
    const bool is_taken = is_mx            ? grouping == Grouping::per_32
                          : is_weight_only ? grouping <= Grouping::per_matrix
                                           : whole_k || (by_steps && scaling == Scaling::block);
    if (!is_taken) return Flaw::grouping;
    if (scales.layout > last_scale_layout || (!is_mx && is_mx_layout(scales.layout))) {
      return Flaw::scale_layout;
    }
    // AMD reads them through one buffer descriptor. In AITER's stack they may start inside a tile.
    if (scales.layout == ScaleLayout::aiter_mx_shuffled) rows += 31;
    const std::int64_t bytes = ScaleMap(grouping, scales.layout, rows, k).size() * scale_bytes;
    return bytes <= max_extent ? Flaw::none : Flaw::many_scales;
  }

  /// For a group without flaws.
  [[nodiscard]] COHORT_HOST_DEVICE GroupRecord record(const AnyGroup& group) const {
    if (group.m == 0 || group.n == 0) return {};
    const std::int64_t e_stride = matrix_e(group).stride();
    const bool e_vectors = e_layout == Layout::row_major && is_aligned(group.e, chunk_bytes) &&
                           (e_stride | group.n) * e_bytes % chunk_bytes == 0;
    return {.a = group.a,
            .b = group.b,
            .e = group.e,
            .a_scales = group.a_scales.data,
            .b_scales = group.b_scales.data,
            .a_stride = matrix_a(group).stride(),
            .b_stride = matrix_b(group).stride(),
            .e_stride = e_stride,
            .m = static_cast<int>(group.m),
            .n = static_cast<int>(group.n),
            .k = a_rows(group) == 0 ? 0 : static_cast<int>(group.k),
            .e_vectors = e_vectors ? 1 : 0,
            .formats = {group.a_scales.grouping, group.a_scales.layout, group.b_scales.grouping,
                        group.b_scales.layout}};
  }

 private:
  COHORT_HOST_DEVICE static Matrix matrix(OperandKind kind, const void* data, std::int64_t stride,
                                          std::int64_t rows, std::int64_t depth, bool along_depth) {
    depth >>= kind.element_values - 1;
    if (kind.layout == Layout::preshuffled) {
      rows = round_up<std::int64_t>(rows, 16);
      depth = kind.element_bytes == 1 ? round_up<std::int64_t>(depth, 16)
                                      : round_up<std::int64_t>(depth, 8);
    }
    return {data,
            stride,
            along_depth ? rows : depth,
            along_depth ? depth : rows,
            kind.element_bytes,
            kind.layout};
  }
};

}  // namespace cohort::detail
