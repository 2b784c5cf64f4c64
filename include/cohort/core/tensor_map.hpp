#pragma once

#include <cstdint>

namespace cohort::detail {

/// What sm_90's copy engine knows about a tensor. The driver defines the bits.
struct alignas(64) TensorMap {
  std::uint64_t words[16];
};

/// A stack of matrices whose lines are contiguous. Strides are in bytes and multiples of 16.
struct MappedTensor {
  const void* data;
  int line_length;
  int lines;
  int matrices;
  std::int64_t line_stride;
  std::int64_t matrix_stride;
};

}  // namespace cohort::detail
