// Loads through a buffer descriptor, which return zeros for masked lanes without a branch.
#pragma once

#include <cstdint>

#include "cohort/arch/amd/memory.hpp"
#include "cohort/arch/amd/wave.hpp"
#include "cohort/core/missing_lines.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

/// The 2 GiB of global memory from `base`, which must be the same in all lanes.
class Buffer {
 public:
  COHORT_DEVICE explicit Buffer(const void* base) : Buffer(base, span) {}

  /// For a direct load in which no lane has data. If all its lanes are out of range, such a load is
  /// reported to overtake earlier ones, which breaks a counted wait. So here they read real zeros,
  /// at any offset from `masked` to zero_bytes past it.
  COHORT_DEVICE static Buffer or_zeros(const void* base, bool has_data) {
    constexpr std::uint32_t skipped = masked;
    const auto before_zeros = reinterpret_cast<std::uintptr_t>(global_zeros()) - skipped;
    return {has_data ? base : reinterpret_cast<const void*>(before_zeros),
            has_data ? span : skipped + zero_bytes};
  }

  /// An out-of-range offset, from which a load returns zeros.
  static constexpr int masked = INT32_MIN;

  [[nodiscard]] COHORT_DEVICE Chunk load(int offset, bool exists) const {
    return bit_cast<Chunk>(
        __builtin_amdgcn_raw_buffer_load_b128(descriptor_, exists ? offset : masked, 0, 0));
  }

  /// load(guarded(offset, guard), passes(guard)) is masked if `guard` is negative. Here that
  /// spares a lane mask's two scalar registers.
  COHORT_DEVICE static int guarded(int offset, int guard) { return offset | (guard & masked); }
  COHORT_DEVICE static bool passes(int /*guard*/) { return true; }

  /// Up to four bytes, in the low end of a word.
  template <int bytes>
  [[nodiscard]] COHORT_DEVICE std::uint32_t load_bits(int offset, bool exists) const {
    const int at = exists ? offset : masked;
    if constexpr (bytes == 1) {
      return bit_cast<std::uint8_t>(__builtin_amdgcn_raw_buffer_load_b8(descriptor_, at, 0, 0));
    } else if constexpr (bytes == 2) {
      return bit_cast<std::uint16_t>(__builtin_amdgcn_raw_buffer_load_b16(descriptor_, at, 0, 0));
    } else {
      return bit_cast<std::uint32_t>(__builtin_amdgcn_raw_buffer_load_b32(descriptor_, at, 0, 0));
    }
  }

  /// Loads words that lie `step` bytes apart, but for those whose bit is set in `missing`. These
  /// must be zero, and stay so.
  template <int count>
  COHORT_DEVICE void load_row(std::uint32_t (&words)[count], int offset, int step,
                              std::uint32_t missing) const {
    missing = from_here(missing);
    COHORT_UNROLL
    for (int j = 0; j < count; ++j) {
      words[j] = load_bits<4>(guarded(offset, static_cast<int>(missing << (31 - j))), true);
      offset = opaque(offset + step);
    }
  }

  /// The same for several rows.
  template <int rows, int columns>
  COHORT_DEVICE void load_patch(std::uint32_t (&words)[rows][columns], int offset, int row_step,
                                int column_step, MissingLines missing) const {
    missing.rows = from_here(missing.rows);
    COHORT_UNROLL
    for (int i = 0; i < rows; ++i, offset = opaque(offset + row_step)) {
      const auto all = static_cast<std::uint32_t>(static_cast<int>(missing.rows << (31 - i)) >> 31);
      load_row(words[i], offset, column_step, all | missing.columns);
    }
  }

  /// gfx950 only. Lane l's chunk lands at `wave_offset` + 16 l; see await_direct_loads.
  COHORT_DEVICE void load_direct([[maybe_unused]] int wave_offset, [[maybe_unused]] int offset,
                                 [[maybe_unused]] bool exists) const {
#if defined(COHORT_DETAIL_GFX950)
    __builtin_amdgcn_raw_ptr_buffer_load_lds(descriptor_, lds_pointer<void>(wave_offset), 16,
                                             exists ? offset : masked, 0, 0, 0);
#endif
  }

 private:
  static constexpr std::uint32_t span = 0x7ffffff0;

  COHORT_DEVICE Buffer(const void* base, std::uint32_t bytes)
      : descriptor_(__builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(uniform(base)), 0, bytes,
                                                      is_wave32 ? 0 : 0x00020000)) {}

  __amdgpu_buffer_rsrc_t descriptor_;
};

/// sm_90's, declared so that code which asks `config.target` may name them.
__device__ void cp_async(int offset, const Chunk* source, bool exists);
__device__ void cp_async_wait_all();

/// Waits until at most `pending` of this wave's loads are in flight. Other waves may read the data
/// after the next barrier.
template <int pending>
COHORT_DEVICE void await_direct_loads() {
  static_assert(pending < 63, "the counter has six bits");
  compiler_barrier();
#if defined(COHORT_DETAIL_GFX950)
  __builtin_amdgcn_s_waitcnt((pending & 15) | ((pending >> 4) << 14) | 0x0f70);
#endif
  compiler_barrier();
}

}  // namespace cohort::detail
