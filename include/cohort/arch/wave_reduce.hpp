// Reductions across lanes. Apart from device.hpp, so that only their users compile rocPRIM.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"

#if !COHORT_NVIDIA
#include <rocprim/warp/warp_reduce.hpp>
#endif

namespace cohort::detail {

/// The most lanes that subgroup_max reduces over.
inline constexpr int max_subgroup_lanes = 16;

#if !COHORT_NVIDIA
template <int lanes>
COHORT_DEVICE std::uint32_t fixed_subgroup_max(std::uint32_t value) {
  using Reduce = rocprim::warp_reduce<std::uint32_t, lanes, true>;
  typename Reduce::storage_type unused;  // Empty for a power of two.
  Reduce().reduce(value, value, unused, rocprim::maximum<std::uint32_t>());
  return value;
}
#endif

/// Gives the largest value of each `lanes` adjacent lanes to all of them. The whole wave calls it,
/// with one power of two up to max_subgroup_lanes.
COHORT_DEVICE std::uint32_t subgroup_max(std::uint32_t value, int lanes) {
#if COHORT_NVIDIA
  // CUB's reduction needs a fixed width and a broadcast, and its header takes seconds to compile.
  COHORT_UNROLL
  for (int distance = 1; distance < max_subgroup_lanes; distance *= 2) {
    if (distance < lanes) value = max(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
#else
  if (lanes == 8) return fixed_subgroup_max<8>(value);
  if (lanes == 4) return fixed_subgroup_max<4>(value);
  if (lanes == 2) return fixed_subgroup_max<2>(value);
  return lanes == 1 ? value : fixed_subgroup_max<max_subgroup_lanes>(value);
#endif
}

/// Gives all lanes the sum over the wave, with the same bits every time.
COHORT_DEVICE float wave_sum(float value) {
  // rocPRIM's would not compile in the pass for a target that is left out, whose wave is unknown.
  COHORT_UNROLL
  for (int distance = 1; distance < wave_lanes(); distance *= 2) {
    value += shuffle(value, lane_index() ^ distance);
  }
  return value;
}

}  // namespace cohort::detail
