// Included ahead of every .hip source when HIP 6.4 is compiled by a newer clang.
#pragma once
#pragma clang system_header

// For sources that include HIP before cohort.
#include "../../include/cohort/arch/amd/device_library.hpp"

// HIP 6.4 reads these, and clang no longer defines them.
#if defined(__GFX9__) || !defined(__HIP_DEVICE_COMPILE__)
#define __AMDGCN_WAVEFRONT_SIZE 64
#else
#define __AMDGCN_WAVEFRONT_SIZE 32
#endif
#define __AMDGCN_WAVEFRONT_SIZE__ __AMDGCN_WAVEFRONT_SIZE

// rocPRIM 6.4 does not know gfx950; this selects its CDNA3 code.
#ifdef __gfx950__
#define __gfx9_4_generic__ 1
#endif
