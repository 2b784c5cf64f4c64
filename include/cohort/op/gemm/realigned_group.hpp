// Which operands of a group are copied for the fast loaders, and where the copies lie.
#pragma once

#include <cstdint>

#include "cohort/core/vector.hpp"
#include "cohort/kernel/gemm/kind.hpp"

namespace cohort::detail {

inline std::int64_t chunks_of_line(const Matrix& matrix) {
  return ceil_div<std::int64_t>(matrix.length * matrix.element_bytes, chunk_bytes);
}

/// The bitwise or of the address and the strides in bytes. A stack has `matrix_bytes` too.
inline std::uint64_t alignment_of(const Matrix& matrix, std::int64_t matrix_bytes) {
  return reinterpret_cast<std::uintptr_t>(matrix.data) |
         static_cast<std::uint64_t>((matrix.stride() * matrix.element_bytes) | matrix_bytes);
}

/// A valid group as it runs on copies, whose pointers are still null.
inline AnyGroup realigned(const GemmKind& kind, const AnyGroup& given,
                          std::int64_t b_matrix_bytes = 0) {
  AnyGroup group = given;
  if (!has_products(given)) return group;
  // Zeros add nothing to a sum, and no group of scales ends inside a chunk.
  if (kind.a_along_k() && kind.b_along_k()) {
    const int values = max(kind.a.element_values * chunk_bytes / kind.a.element_bytes,
                           kind.b.element_values * chunk_bytes / kind.b.element_bytes);
    group.k = round_up<std::int64_t>(given.k, values);
  }
  for (const int side : {0, 1}) {
    const Matrix from = kind.operand(given, side);
    const std::int64_t stride =
        chunks_of_line(kind.operand(group, side)) * chunk_bytes / from.element_bytes;
    if (stride == from.length && alignment_of(from, side * b_matrix_bytes) % chunk_bytes == 0)
      continue;
    (side == 0 ? group.a : group.b) = nullptr;
    (side == 0 ? group.a_stride : group.b_stride) = stride;
  }
  return group;
}

/// Of one matrix of a realigned group; 0 if that operand stays in place.
inline std::int64_t copied_chunks(const GemmKind& kind, const AnyGroup& group, int side) {
  const Matrix matrix = kind.operand(group, side);
  return has_products(group) && matrix.data == nullptr ? matrix.count * chunks_of_line(matrix) : 0;
}

/// A list's copies follow each other. Gives a realigned group's the room from `first` on.
inline AnyGroup placed_at(const GemmKind& kind, AnyGroup group, const Chunk* first) {
  const std::int64_t a_chunks = copied_chunks(kind, group, 0);
  if (a_chunks != 0) group.a = first;
  if (copied_chunks(kind, group, 1) != 0) group.b = first + a_chunks;
  return group;
}

}  // namespace cohort::detail
