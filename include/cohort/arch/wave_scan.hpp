// Scans and matches across lanes.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"

namespace cohort::detail {

/// An inclusive scan across the wave, which all its lanes call. The scans of rocPRIM and CUB would
/// add seconds to the compilation of every GEMM.
template <class Combine>
COHORT_DEVICE int scan_lanes(int value, const Combine& combine) {
  const int lane = opaque(lane_index());
  COHORT_UNROLL
  for (int distance = 1; distance < wave_lanes(); distance *= 2) {
    const int earlier = shuffle(value, max(lane - distance, 0));
    if (lane >= distance) value = combine(earlier, value);
  }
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
