// Maps the compiler's macros to constants. Every pass of a fat binary names the same kernels, and
// only the entry point asks which target is being compiled.
#pragma once

#include <type_traits>

#include "cohort/core/macros.hpp"
#include "cohort/core/target.hpp"

#if defined(__CUDACC__) && !defined(__HIP__)
#define COHORT_NVIDIA 1
#include <cuda_runtime.h>
#else
#define COHORT_NVIDIA 0
#include "cohort/arch/amd/device_library.hpp"
// The order matters: HIP needs the declarations above, and the emulator defines the target's macro.
#include <hip/hip_runtime.h>

#include "cohort/arch/amd/compiler.hpp"
#endif

namespace cohort::detail {

/// What the build's vendor has: TMA and cp.async on NVIDIA, scalar registers on AMD.
inline constexpr bool has_tma = COHORT_NVIDIA;
inline constexpr bool has_scalar_registers = !COHORT_NVIDIA;

struct Absent {};

/// A kernel parameter that only TMA needs. It is empty on AMD, where parameters have only 4 KiB.
template <class T>
using TmaOnly = std::conditional_t<has_tma, T, Absent>;

/// Whether this pass generates code for the target, with all of its instructions.
COHORT_HOST_DEVICE constexpr bool is_compiling([[maybe_unused]] Target target) {
#if defined(COHORT_DETAIL_GFX942)
  return target == Target::gfx942;
#elif defined(COHORT_DETAIL_GFX950)
  return target == Target::gfx950;
#elif defined(COHORT_DETAIL_GFX1250)
  return target == Target::gfx1250;
#elif defined(__CUDA_ARCH_FEAT_SM90_ALL)
  return target == Target::sm_90;
#else
  return false;
#endif
}

/// Whether this pass generates the kernels that name no target. Those need sm_90 for their
/// grid-dependency wait, but not sm_90a.
COHORT_HOST_DEVICE constexpr bool is_compiling_common_kernels() {
#if defined(__CUDA_ARCH__)
  return __CUDA_ARCH__ == 900;
#else
  return is_compiling(Target::gfx942) || is_compiling(Target::gfx950) ||
         is_compiling(Target::gfx1250);
#endif
}

/// What a build must have for the target's kernels to be in it.
constexpr const char* build_needs([[maybe_unused]] Target target) {
#if COHORT_NVIDIA
  return "-gencode=arch=compute_90a,code=sm_90a";
#else
  if (target == Target::gfx942) return COHORT_DETAIL_GFX942_NEEDS;
  return target == Target::gfx950 ? COHORT_DETAIL_GFX950_NEEDS : COHORT_DETAIL_GFX1250_NEEDS;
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
