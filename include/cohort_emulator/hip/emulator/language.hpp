// HIP's keywords, built-in variables and scalar device functions.
#pragma once

#include <hip/hip_runtime_api.h>
#include <math.h>
#include <string.h>

#include <hip/emulator/types.hpp>

#define __host__
#define __device__
#define __global__
#define __constant__
#define __shared__ thread_local  // A host thread runs one block at a time.
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)

extern constinit thread_local dim3 threadIdx;
extern constinit thread_local dim3 blockIdx;
extern constinit thread_local dim3 blockDim;
extern constinit thread_local dim3 gridDim;

// Scheduling hints and fences between blocks: blocks run one after another.
inline void __builtin_amdgcn_sched_barrier(int /*mask*/) {}
inline void __builtin_amdgcn_sched_group_barrier(int /*mask*/, int /*count*/, int /*id*/) {}
inline void __builtin_amdgcn_iglp_opt(int /*strategy*/) {}
inline void __builtin_amdgcn_s_setprio(short /*priority*/) {}
inline void __builtin_amdgcn_s_nop(short /*cycles*/) {}
inline void __threadfence_block() {}
inline void __threadfence() {}
inline void __threadfence_system() {}

inline float __builtin_amdgcn_rcpf(float x) { return 1.0F / x; }
inline float __builtin_amdgcn_rsqf(float x) { return 1.0F / __builtin_sqrtf(x); }
inline float __builtin_amdgcn_sqrtf(float x) { return __builtin_sqrtf(x); }
inline float __builtin_amdgcn_exp2f(float x) { return __builtin_exp2f(x); }
inline float __builtin_amdgcn_logf(float x) { return __builtin_log2f(x); }
inline float rsqrtf(float x) { return __builtin_amdgcn_rsqf(x); }

// With a NaN among them, the least of the others.
inline float __builtin_amdgcn_fmed3f(float a, float b, float c) {
  const float low = __builtin_fminf(a, b);
  if (__builtin_isunordered(a, b) || __builtin_isnan(c)) return __builtin_fminf(low, c);
  return __builtin_fmaxf(low, __builtin_fminf(__builtin_fmaxf(a, b), c));
}

// Each selector byte picks byte 0..7 of high:low, a sign fill (8..11), 0x00 (12) or 0xff.
unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selectors);

inline unsigned __popc(unsigned x) { return __builtin_popcount(x); }
inline unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return __builtin_clzg(static_cast<unsigned>(x), 32); }
inline int __clzll(long long x) { return __builtin_clzg(static_cast<unsigned long long>(x), 64); }
inline unsigned __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (std::uint64_t{a} * b) >> 32; }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
