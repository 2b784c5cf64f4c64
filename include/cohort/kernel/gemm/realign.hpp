#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/fast_divisor.hpp"
#include "cohort/tile/packed.hpp"

namespace cohort::detail {

/// Copies stacks of matrices with any alignment into lines of whole chunks, which end in zeros.
/// A thread writes one chunk.
struct RealignLines {
  struct Stack {
    const std::byte* from;
    Chunk* to;
    /// In bytes, like the next two.
    std::int64_t matrix_stride;
    std::int64_t line_stride;
    int length;
    int unit;  ///< 1, 2 or 4, which divides all three and the address.
    FastDivisor lines;
    FastDivisor line_chunks;
    int chunks;
    int first_block;
  };

  /// AMD's parameters have 4 KiB.
  static constexpr int capacity = 48;

  struct Params {
    Stack stacks[capacity];
    int count;
  };

  static constexpr int threads = 256;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const Stack& stack = params.stacks[own_stack(params)];
    const int index = ((block_index() - stack.first_block) * threads) + thread_index();
    if (index >= stack.chunks) return;
    const auto [row, chunk] = stack.line_chunks.split(index);
    const auto [matrix, line] = stack.lines.split(row);
    const std::byte* from = stack.from + (matrix * stack.matrix_stride) +
                            (line * stack.line_stride) + (chunk * chunk_bytes);
    const int left = stack.length - (chunk * chunk_bytes);
    Chunk values{};
    if (left > 0) {
      values = stack.unit == 4   ? load<std::uint32_t>(from, left)
               : stack.unit == 2 ? load<std::uint16_t>(from, left)
                                 : load<std::uint8_t>(from, left);
    }
    global_store(stack.to + index, values);
  }

 private:
  COHORT_DEVICE static int own_stack(const Params& params) {
    int first = 0;
    for (int end = params.count; end - first > 1;) {
      const int middle = (first + end) / 2;
      if (params.stacks[middle].first_block <= block_index()) {
        first = middle;
      } else {
        end = middle;
      }
    }
    return first;
  }

  template <class Unit>
  COHORT_DEVICE static Chunk load(const std::byte* from, int bytes) {
    return load_units<4>(reinterpret_cast<const Unit*>(from), bytes / int{sizeof(Unit)});
  }
};

}  // namespace cohort::detail
