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

/// As __shfl: each lane names the lane whose value it reads.
COHORT_DEVICE int shuffle(int value, int lane) {
  return __builtin_amdgcn_ds_bpermute(lane * 4, value);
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
