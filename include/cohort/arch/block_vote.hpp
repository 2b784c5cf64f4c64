#pragma once

#include "cohort/arch/device.hpp"

namespace cohort::detail {

/// As __syncthreads_or. On AMD each wave votes in one word at the start of shared memory, which
/// must stay free up to the next barrier.
COHORT_DEVICE bool any_in_block(bool condition, [[maybe_unused]] int threads) {
#if COHORT_NVIDIA
  return __syncthreads_or(static_cast<int>(condition)) != 0;
#else
  constexpr int bytes = sizeof(int);
  const int votes = count_lanes(condition);
  if (lane_index() == 0) shared_store(wave_index() * bytes, votes);
  block_barrier();
  const int wave = min(lane_index(), (threads / wave_lanes()) - 1);
  return count_lanes(shared_load<int>(wave * bytes) != 0) != 0;
#endif
}

}  // namespace cohort::detail
