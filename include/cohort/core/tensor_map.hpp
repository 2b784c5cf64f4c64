#pragma once

#include <cstdint>

namespace cohort::detail {

/// What TMA knows about a tensor. The driver defines the bits.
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

inline constexpr int map_axes = 5;

/// A tensor whose first axis is contiguous. The others' strides are in bytes and multiples of 16.
struct MappedVolume {
  const void* data;
  int sizes[map_axes];
  std::int64_t strides[map_axes - 1];
};

/// One axis of the bounding box of TMA's im2col mode: from pixel `first`, with stride `step`, up to
/// the image's last pixel plus `beyond`.
struct PixelRange {
  int first;
  int beyond;
  int step;
};

}  // namespace cohort::detail
