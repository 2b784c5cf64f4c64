// The macros of the emulated target's device pass. The compiled part of the emulator serves every
// target, so it never includes this file.
#pragma once

#include <hip/emulator/control.hpp>

#define COHORT_EMULATOR 1
#define __HIP_DEVICE_COMPILE__ 1
#define __AMDGCN__ 1

#if defined(COHORT_EMULATE_GFX950) && defined(COHORT_EMULATE_GFX1250)
#error "An executable emulates one target"
#elif defined(COHORT_EMULATE_GFX1250)
#define __gfx1250__ 1
#define __GFX12__ 1
#define __AMDGCN_WAVEFRONT_SIZE 32
#define COHORT_EMULATED_TARGET gfx1250
#elif defined(COHORT_EMULATE_GFX950)
#define __gfx950__ 1
#define __GFX9__ 1
#define __gfx9_4_generic__ 1  // rocPRIM 6.4 knows gfx950 only by its family.
#define __AMDGCN_WAVEFRONT_SIZE 64
#define COHORT_EMULATED_TARGET gfx950
#else
#define __gfx942__ 1
#define __GFX9__ 1
#define __AMDGCN_WAVEFRONT_SIZE 64
#define COHORT_EMULATED_TARGET gfx942
#endif
#define __AMDGCN_WAVEFRONT_SIZE__ __AMDGCN_WAVEFRONT_SIZE

constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE;
constexpr unsigned __builtin_amdgcn_wavefrontsize() { return warpSize; }

namespace cohort::emulator {

constexpr Target target = Target::COHORT_EMULATED_TARGET;

// Runs once per source file, so that files compiled for different targets are noticed.
[[maybe_unused]] static const bool target_selected = detail::select_target(target);

}  // namespace cohort::emulator
