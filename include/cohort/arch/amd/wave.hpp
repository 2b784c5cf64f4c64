// Barriers and cross-lane operations on AMD; arch/nvidia/wave.hpp has the same names.
#pragma once

#include <cstdint>

#include "cohort/arch/amd/memory.hpp"

namespace cohort::detail {

#if defined(COHORT_DETAIL_GFX1250)
inline constexpr bool is_wave32 = true;
#else
inline constexpr bool is_wave32 = false;
#endif

/// Lanes of a wave in the code being compiled. Never size a launch or a parameter by it.
COHORT_DEVICE constexpr int wave_lanes() { return is_wave32 ? 32 : 64; }

COHORT_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
COHORT_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
COHORT_DEVICE int block_count() { return static_cast<int>(gridDim.x); }
COHORT_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % wave_lanes()); }

/// In a scalar register, so that addresses and branches made from it are scalar too.
COHORT_DEVICE int wave_index() {
  return __builtin_amdgcn_readfirstlane(static_cast<int>(threadIdx.x / wave_lanes()));
}

/// The value of one lane, which all lanes must agree on.
COHORT_DEVICE int broadcast(int value, int lane) { return __builtin_amdgcn_readlane(value, lane); }

/// As wave_index, worked out again here, so that no scalar register holds it through a main loop.
COHORT_DEVICE int wave_index_anew() {
  return __builtin_amdgcn_readfirstlane(opaque(thread_index()) / wave_lanes());
}

/// As __shfl: each lane names the lane whose value it reads.
COHORT_DEVICE int shuffle(int value, int lane) {
  return __builtin_amdgcn_ds_bpermute(lane * 4, value);
}

/// The value of the lane that a DPP control names.
template <int control, class T>
COHORT_DEVICE T from_lane(T value) {
  return bit_cast<T>(__builtin_amdgcn_update_dpp(0, bit_cast<int>(value), control, 0xf, 0xf, true));
}

/// The controls for one of the four lanes of a quad, for lane l ^ 1, and on gfx1250 for l ^ 4.
COHORT_DEVICE constexpr int lane_of_quad(int lane) { return 0x55 * lane; }
inline constexpr int neighbour_lane = 0xb1;
inline constexpr int lane_of_other_quad = 0x164;

/// gfx950 only. In rows of `lanes` lanes, the odd rows of `a` trade places with the even of `b`.
template <int lanes, class Word>
COHORT_DEVICE Native<std::uint32_t, 2> swap_lane_rows(Word a, Word b) {
  if constexpr (lanes == 16) {
    return __builtin_amdgcn_permlane16_swap(a, b, false, false);
  } else {
    return __builtin_amdgcn_permlane32_swap(a, b, false, false);
  }
}

/// Each byte of `selector` picks a byte, those of `high` from 4 on.
COHORT_DEVICE std::uint32_t permute_bytes(std::uint32_t low, std::uint32_t high,
                                          std::uint32_t selector) {
  return __builtin_amdgcn_perm(high, low, selector);
}

/// A bit for each lane for which the condition holds.
COHORT_DEVICE auto ballot(bool condition) {
#if defined(COHORT_DETAIL_GFX1250)
  return __builtin_amdgcn_ballot_w32(condition);
#else
  return __builtin_amdgcn_ballot_w64(condition);
#endif
}

COHORT_DEVICE int count_lanes(bool condition) { return __builtin_popcountll(ballot(condition)); }
COHORT_DEVICE bool any_lane(bool condition) { return ballot(condition) != 0; }

/// cohort launches no clusters on AMD.
COHORT_DEVICE constexpr int cluster_blocks() { return 1; }

/// A block-wide barrier that orders shared-memory accesses. Unlike __syncthreads it leaves loads
/// from global memory in flight.
COHORT_DEVICE void block_barrier() {
  compiler_barrier();
#if defined(COHORT_DETAIL_GFX1250)
  wait_dscnt();
#else
  __builtin_amdgcn_s_waitcnt(0xc07f);  // lgkmcnt(0)
#endif
  __builtin_amdgcn_s_barrier();
  compiler_barrier();
}

/// Orders the shared-memory accesses of one wave's lanes.
COHORT_DEVICE void wave_barrier() {
  compiler_barrier();
  __builtin_amdgcn_wave_barrier();
  compiler_barrier();
}

/// gfx1250 only: the two halves of block_barrier, between which a wave may use no shared memory
/// that the barrier guards.
COHORT_DEVICE void barrier_signal() {
  compiler_barrier();
#if defined(COHORT_DETAIL_GFX1250)
  wait_dscnt();
  __builtin_amdgcn_s_barrier_signal(-1);
#endif
  compiler_barrier();
}

COHORT_DEVICE void barrier_wait() {
  compiler_barrier();
#if defined(COHORT_DETAIL_GFX1250)
  __builtin_amdgcn_s_barrier_wait(-1);
#endif
  compiler_barrier();
}

/// Of a SIMD's waves, the one with the highest priority issues first.
template <int priority>
COHORT_DEVICE void set_priority() {
  __builtin_amdgcn_s_setprio(priority);
}

/// The compiler schedules no memory access or matrix instruction across this point.
template <bool holds_arithmetic = false>
COHORT_DEVICE void sched_barrier() {
  constexpr int vector_and_scalar_arithmetic = 0x6;
  // Under any mask but 0, clang 19 moves block barriers across LDS accesses. A vendor's 20 may have
  // branched before the fix.
  constexpr bool holds_all = holds_arithmetic || __clang_major__ < 21;
  compiler_barrier();
  __builtin_amdgcn_sched_barrier(holds_all ? 0 : vector_and_scalar_arithmetic);
}

/// On AMD a kernel starts only when the one before it in the stream has ended.
COHORT_DEVICE void grid_dependency_wait() {}

COHORT_DEVICE void trap() { __builtin_trap(); }

}  // namespace cohort::detail
