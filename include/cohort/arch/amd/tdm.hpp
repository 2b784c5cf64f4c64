// gfx1250's Tensor Data Mover (TDM), which copies a 2D tile from global memory to LDS for a wave.
#pragma once

#include <bit>
#include <cstdint>

#include "cohort/arch/amd/memory.hpp"

namespace cohort::detail {

/// A tile of `rows` x `columns` elements in LDS, with `pad_bytes` left free after every
/// `pad_interval` bytes (a power of two).
struct TdmTile {
  int element_bytes;
  int columns;
  int rows;
  int pad_interval = 0;
  int pad_bytes = 0;
};

/// Starts a copy, whose arguments must be the same in all lanes. Elements past `columns_left` or
/// `rows_left` arrive as zeros. A wave may have three copies in flight.
template <TdmTile tile>
COHORT_DEVICE void tdm_load(int shared_offset, const void* first, int columns_left, int rows_left,
                            std::int64_t row_stride) {
  static_assert(tile.element_bytes * tile.columns * tile.rows < 32 * 1024,
                "larger copies are reported to hang");
  constexpr auto log2 = [](int value) { return std::countr_zero(static_cast<unsigned>(value)); };
  constexpr int padding = tile.pad_bytes == 0 ? 0
                                              : (1 << 20) | (log2(tile.pad_interval / 8) << 22) |
                                                    (((tile.pad_bytes / 4) - 1) << 25);
  constexpr int format = (log2(tile.element_bytes) << 16) | padding;
  const auto address = reinterpret_cast<std::uint64_t>(first);
  const auto columns = static_cast<std::uint32_t>(columns_left);
  const auto rows = static_cast<std::uint32_t>(rows_left);
  const auto word = [](auto bits) { return static_cast<int>(static_cast<std::uint32_t>(bits)); };
  // Compilers differ on the words' sign, and this kind of vector converts to either.
  using Place = int __attribute__((vector_size(16)));
  using Shape = int __attribute__((vector_size(32)));
  [[maybe_unused]] const Place place = {1, lds_address(shared_offset), word(address),
                                        word((address >> 32U) | 0x80000000U)};
  [[maybe_unused]] const Shape shape = {format,
                                        word(columns << 16U),
                                        word((columns >> 16U) | (rows << 16U)),
                                        word(rows >> 16U) | (tile.columns << 16),
                                        tile.rows,
                                        word(row_stride),
                                        word(row_stride >> 32) & 0xffff,
                                        0};
  // The optimizer does not know that the instruction writes LDS.
  compiler_barrier();
#if COHORT_DETAIL_HAS(tensor_load_to_lds_d2)
  __builtin_amdgcn_tensor_load_to_lds_d2(place, shape, 0);
#elif defined(COHORT_DETAIL_GFX1250)
  __builtin_amdgcn_tensor_load_to_lds(place, shape, {}, {}, {}, 0);
#endif
  compiler_barrier();
}

/// Waits until at most `pending` of this wave's copies are still in flight. Other waves may read
/// the data after the next barrier.
template <int pending>
COHORT_DEVICE void tdm_wait() {
  compiler_barrier();
#if defined(COHORT_DETAIL_GFX1250)
  __builtin_amdgcn_s_wait_tensorcnt(pending);
#endif
  compiler_barrier();
}

}  // namespace cohort::detail
