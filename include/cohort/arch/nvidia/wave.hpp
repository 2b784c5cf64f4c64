// Barriers and cross-lane operations on NVIDIA; arch/amd/wave.hpp documents the shared names.
#pragma once

#include "cohort/arch/target.hpp"

namespace cohort::detail {

inline constexpr unsigned all_lanes = 0xffffffffU;

COHORT_DEVICE constexpr int wave_lanes() { return 32; }

COHORT_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
COHORT_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
COHORT_DEVICE int block_count() { return static_cast<int>(gridDim.x); }
COHORT_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % 32); }

COHORT_DEVICE int broadcast(int value, int lane) { return __shfl_sync(all_lanes, value, lane); }
COHORT_DEVICE int shuffle(int value, int lane) { return __shfl_sync(all_lanes, value, lane); }
COHORT_DEVICE int wave_index() { return broadcast(static_cast<int>(threadIdx.x / 32), 0); }
COHORT_DEVICE unsigned ballot(bool condition) { return __ballot_sync(all_lanes, condition); }
COHORT_DEVICE int count_lanes(bool condition) { return __popc(ballot(condition)); }
COHORT_DEVICE bool any_lane(bool condition) { return ballot(condition) != 0; }

/// True in one lane, the same each time. Unlike a test of the lane's index, this tells the compiler
/// that only one lane is active, so it puts no loop around a TMA instruction.
COHORT_DEVICE bool is_elected() {
  int elected = 0;
  asm volatile(
      "{\n"
      ".reg .pred chosen;\n"
      "elect.sync _|chosen, 0xffffffff;\n"
      "selp.b32 %0, 1, 0, chosen;\n"
      "}"
      : "=r"(elected));
  return elected != 0;
}

COHORT_DEVICE void block_barrier() { __syncthreads(); }
COHORT_DEVICE void wave_barrier() { __syncwarp(); }

/// A barrier among the `threads` that multiply, which the producers do not join.
template <int threads>
COHORT_DEVICE void consumer_barrier() {
  asm volatile("bar.sync 1, %0;" ::"n"(threads) : "memory");
}

/// The size of the thread block cluster: 2 if the kernel was launched in clusters, otherwise 1.
COHORT_DEVICE int cluster_blocks() {
  int count = 0;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(count));
  return count;
}

/// Also makes the mbarriers that a block has initialized visible to the rest of its cluster.
COHORT_DEVICE void cluster_barrier() {
  asm volatile(
      "fence.mbarrier_init.release.cluster;\n"
      "barrier.cluster.arrive.relaxed.aligned;\n"
      "barrier.cluster.wait.aligned;" ::
          : "memory");
}

/// Lets the next kernel start early (PDL). Its grid_dependency_wait still lasts until this kernel,
/// and so every earlier one, has ended.
COHORT_DEVICE void launch_dependents() { asm volatile("griddepcontrol.launch_dependents;"); }

/// Programmatic dependent launch (PDL) hides a kernel's start behind the end of the one before.
/// This wait must precede any access to global memory; it also lets the next kernel start early.
COHORT_DEVICE void grid_dependency_wait() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
  launch_dependents();
}

COHORT_DEVICE void trap() { __trap(); }

/// A warpgroup gives registers back, or takes more, until each thread has `count`.
template <int count>
COHORT_DEVICE void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

template <int count>
COHORT_DEVICE void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

}  // namespace cohort::detail
