// Reductions across lanes. Apart from device.hpp, so that only their users compile rocPRIM.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"

#if !COHORT_NVIDIA
#include <rocprim/warp/warp_reduce.hpp>
#endif

namespace cohort::detail {

/// The widest team of team_max.
inline constexpr int max_team_lanes = 16;

#if !COHORT_NVIDIA
template <int lanes>
COHORT_DEVICE std::uint32_t fixed_team_max(std::uint32_t value) {
  using Reduce = rocprim::warp_reduce<std::uint32_t, lanes, true>;
  typename Reduce::storage_type unused;  // Empty for a power of two.
  Reduce().reduce(value, value, unused, rocprim::maximum<std::uint32_t>());
  return value;
}
#endif

/// Gives the largest value of each `lanes` adjacent lanes to all of them. The whole wave calls it,
/// with one power of two up to max_team_lanes.
COHORT_DEVICE std::uint32_t team_max(std::uint32_t value, int lanes) {
#if COHORT_NVIDIA
  // CUB's reduction needs a fixed width and a broadcast, and its header takes seconds to compile.
  COHORT_UNROLL
  for (int distance = 1; distance < max_team_lanes; distance *= 2) {
    if (distance < lanes) value = greater(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
#else
  if (lanes == 8) return fixed_team_max<8>(value);
  if (lanes == 4) return fixed_team_max<4>(value);
  if (lanes == 2) return fixed_team_max<2>(value);
  return lanes == 1 ? value : fixed_team_max<max_team_lanes>(value);
#endif
}

}  // namespace cohort::detail
