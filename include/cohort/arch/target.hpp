// Maps the compiler's macros to constants. Every pass of a fat binary names the same kernels, and
// only the entry point asks which target is being compiled.
#pragma once

#include "cohort/core/macros.hpp"
#include "cohort/core/target.hpp"

#if defined(__CUDACC__) && !defined(__HIP__)
#define COHORT_NVIDIA 1
#include <cuda_runtime.h>
#else
#define COHORT_NVIDIA 0
#include <hip/hip_runtime.h>
#endif

/// The AMD targets to compile kernels for, as a sum: gfx942 1, gfx950 2, gfx1250 4.
#ifndef COHORT_TARGETS
#define COHORT_TARGETS 7
#endif

namespace cohort::detail {

/// Whether this pass generates code for the target.
COHORT_HOST_DEVICE constexpr bool is_compiling([[maybe_unused]] Target target) {
#if defined(__gfx942__)
  return target == Target::gfx942;
#elif defined(__gfx950__)
  return target == Target::gfx950;
#elif defined(__gfx1250__)
  return target == Target::gfx1250;
#elif defined(__CUDA_ARCH_FEAT_SM90_ALL)
  return target == Target::sm_90;
#else
  return false;
#endif
}

/// Whether the program is to hold kernels for the target. All passes agree on it.
COHORT_HOST_DEVICE constexpr bool is_enabled(Target target) {
#if COHORT_NVIDIA
  return target == Target::sm_90;
#elif defined(COHORT_EMULATOR)
  return is_compiling(target);
#else
  return target != Target::sm_90 && ((COHORT_TARGETS >> static_cast<int>(target)) & 1) != 0;
#endif
}

}  // namespace cohort::detail
