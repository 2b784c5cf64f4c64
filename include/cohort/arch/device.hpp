// What a kernel may use on every target: thread indices, barriers, shuffles, plain accesses to
// shared memory (by byte offset) and global memory, and conversions.
#pragma once

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/arch/nvidia/convert.hpp"
#include "cohort/arch/nvidia/memory.hpp"
#include "cohort/arch/nvidia/wave.hpp"
#define COHORT_DETAIL_KERNEL_PARAMETER __grid_constant__
#define COHORT_DETAIL_LAUNCH_BOUNDS(threads, blocks) __launch_bounds__(threads, blocks)
#else
#include "cohort/arch/amd/convert.hpp"
#include "cohort/arch/amd/seam.hpp"
#include "cohort/arch/amd/wave.hpp"
#define COHORT_DETAIL_KERNEL_PARAMETER
#define COHORT_DETAIL_LAUNCH_BOUNDS(threads, blocks) __launch_bounds__(threads)
#endif

namespace cohort::detail {

template <class T>
COHORT_DEVICE T narrow(float value) {
  return narrow_pair<T>(value, value)[0];
}

COHORT_DEVICE float shuffle(float value, int lane) {
  return bit_cast<float>(shuffle(bit_cast<int>(value), lane));
}

}  // namespace cohort::detail
