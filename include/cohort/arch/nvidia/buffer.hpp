// Loads that return zeros for masked lanes; arch/amd/buffer.hpp has the same interface.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/arch/nvidia/memory.hpp"
#include "cohort/core/missing_lines.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

class Buffer {
 public:
  COHORT_DEVICE explicit Buffer(const void* base) : base_(static_cast<const std::byte*>(base)) {}

  /// Chunks pass by the L1, and bring their neighbours into the L2.
  [[nodiscard]] COHORT_DEVICE Chunk load(int offset, bool exists) const {
    Chunk chunk{};
    asm volatile(
        "{\n"
        ".reg .pred exists;\n"
        "setp.ne.b32 exists, %5, 0;\n"
        "@exists ld.global.L1::no_allocate.L2::256B.v4.b32 {%0, %1, %2, %3}, [%4];\n"
        "}"
        : "+r"(chunk[0]), "+r"(chunk[1]), "+r"(chunk[2]), "+r"(chunk[3])
        : "l"(base_ + static_cast<unsigned>(offset)), "r"(int{exists}));
    return chunk;
  }

  COHORT_DEVICE static int guarded(int offset, int /*guard*/) { return offset; }
  COHORT_DEVICE static bool passes(int guard) { return guard >= 0; }

  /// Up to four bytes, in the low end of a word.
  template <int bytes>
  [[nodiscard]] COHORT_DEVICE std::uint32_t load_bits(int offset, bool exists) const {
    std::uint32_t bits = 0;
#define COHORT_DETAIL_LOAD(type)                                                                  \
  asm volatile("{ .reg .pred exists; setp.ne.b32 exists, %2, 0; @exists ld.global.L2::128B." type \
               " %0, [%1]; }"                                                                     \
               : "+r"(bits)                                                                       \
               : "l"(base_ + static_cast<unsigned>(offset)), "r"(int{exists}))
    if constexpr (bytes == 1) {  // NOLINT(bugprone-branch-clone): the texts differ.
      COHORT_DETAIL_LOAD("u8");
    } else if constexpr (bytes == 2) {
      COHORT_DETAIL_LOAD("u16");
    } else {
      COHORT_DETAIL_LOAD("u32");
    }
#undef COHORT_DETAIL_LOAD
    return bits;
  }

  template <int count>
  COHORT_DEVICE void load_row(std::uint32_t (&words)[count], int offset, int step,
                              std::uint32_t missing) const {
    const std::byte* address = base_ + offset;
    missing = from_here(missing);
    COHORT_UNROLL
    for (int j = 0; j < count; ++j, address += step) {
      // Otherwise the compiler would keep each word's distance in registers.
      asm volatile("" : "+l"(address));
      if ((missing >> j & 1U) == 0)
        words[j] = global_load(reinterpret_cast<const std::uint32_t*>(address));
    }
  }

  template <int rows, int columns>
  COHORT_DEVICE void load_patch(std::uint32_t (&words)[rows][columns], int offset, int row_step,
                                int column_step, MissingLines missing) const {
    const std::byte* row = base_ + offset;
    missing.rows = from_here(missing.rows);
    COHORT_UNROLL
    for (int i = 0; i < rows; ++i, row += row_step) {
      asm volatile("" : "+l"(row));
      const std::uint32_t skipped = (missing.rows >> i & 1U) != 0 ? ~0U : missing.columns;
      const std::byte* address = row;
      COHORT_UNROLL
      for (int j = 0; j < columns; ++j, address += column_step) {
        // In C++ the compiler would move a word's only use up to its load, which then waits.
        asm volatile(
            "{ .reg .pred exists; setp.eq.b32 exists, %2, 0; @exists ld.global.u32 %0, [%1]; }"
            : "+r"(words[i][j])
            : "l"(address), "r"(skipped & (1U << j))
            : "memory");
      }
    }
  }

 private:
  const std::byte* base_;
};

}  // namespace cohort::detail
