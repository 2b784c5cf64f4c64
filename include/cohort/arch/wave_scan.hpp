// Scans and matches across lanes. Apart from device.hpp, so that only their users compile rocPRIM.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"

#if !COHORT_NVIDIA
#include <rocprim/warp/warp_scan.hpp>
#endif

namespace cohort::detail {

/// An inclusive prefix sum across the wave. The whole wave calls it.
COHORT_DEVICE int sum_through_lane(int value) {
#if COHORT_NVIDIA
  // CUB's scan is these same shuffles, and its header takes seconds to compile.
  COHORT_UNROLL
  for (int distance = 1; distance < wave_lanes(); distance *= 2) {
    const int below = __shfl_up_sync(all_lanes, value, distance);
    if (lane_index() >= distance) value += below;
  }
#else
  using Scan = rocprim::warp_scan<int, wave_lanes()>;
  typename Scan::storage_type unused;  // Empty for a power of two.
  Scan().inclusive_scan(value, value, unused);
#endif
  return value;
}

COHORT_DEVICE int count_bits(std::uint64_t mask) {
#if COHORT_NVIDIA
  return __popcll(mask);
#else
  return __builtin_popcountll(mask);
#endif
}

/// Of the lanes that share a key, how many lie below this one, and how many there are.
struct LaneMatch {
  int below;
  int count;
};

/// As __match_any on the key's low `bits`, among the lanes with `has_key`. The whole wave calls it.
COHORT_DEVICE LaneMatch match_lanes(bool has_key, int key, int bits) {
  auto same = ballot(has_key);
  for (int bit = 0; bit < bits; ++bit) {
    const bool is_set = ((key >> bit) & 1) != 0;
    const auto set = ballot(is_set);
    same &= is_set ? set : ~set;
  }
  return {count_bits(same & ((decltype(same){1} << lane_index()) - 1)), count_bits(same)};
}

/// Orders the accesses of a wave's lanes to shared memory.
COHORT_DEVICE void order_lanes() {
#if COHORT_NVIDIA
  wave_barrier();
#else
  compiler_barrier();
  __builtin_amdgcn_wave_barrier();
  compiler_barrier();
#endif
}

}  // namespace cohort::detail
