// Both forms of grouped GEMM as the kernels see them.
#pragma once

#include <cstdint>

#include "cohort/core/tensor_map.hpp"
#include "cohort/core/vector.hpp"
#include "cohort/op/gemm/arguments.hpp"

namespace cohort::detail {

/// One group, with no stride left at 0.
struct alignas(chunk_bytes) GroupRecord {
  const void* a;
  const void* b;
  void* e;
  std::int64_t a_stride;
  std::int64_t b_stride;
  std::int64_t e_stride;
  int m;
  int n;
  int k;
  /// Whether E's rows can be written in aligned chunks.
  int e_vectors;
};

struct GemmGroups {
  /// For sm_90's copy engine, in the ragged form.
  TensorMap a_map;
  TensorMap b_map;
  /// The ragged form: all rows as one group, with the first B.
  GroupRecord whole;
  const std::int32_t* row_ends;
  std::int64_t b_group_stride;
  /// The list form, else null. On sm_90 each record has two maps.
  const GroupRecord* records;
  const TensorMap* maps;
  int groups;
  /// Adds a last group of the rows that are left, with K = 0.
  bool zero_unused_rows;
  /// Whether K, or for E the column, is the contiguous index.
  bool a_along_k;
  bool b_along_k;
  bool e_row_major;
};

/// An operand of `rows` x `k` as a tensor map sees it.
template <class T>
COHORT_HOST_DEVICE MappedTensor mapped_operand(const void* data, int rows, int k,
                                               std::int64_t stride, bool along_k) {
  const std::int64_t bytes = stride * static_cast<std::int64_t>(sizeof(T));
  return {data, along_k ? k : rows, along_k ? rows : k, 1, bytes, bytes};
}

}  // namespace cohort::detail
