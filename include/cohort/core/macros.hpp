// Function attributes, spelled so that core/ also compiles as plain host C++.
#pragma once

#if __cplusplus < 202002L
#error "cohort needs C++20: pass -std=c++20"
#endif

#if defined(__HIP__) || defined(__CUDACC__)
#define COHORT_HOST_DEVICE __attribute__((host, device, always_inline)) inline
#define COHORT_DEVICE __attribute__((device, always_inline)) inline
#define COHORT_UNROLL _Pragma("unroll")
#define COHORT_NO_UNROLL _Pragma("unroll 1")
#else
// On a CPU, forced inlining and unrolling cost compile time and gain nothing.
#define COHORT_HOST_DEVICE inline
#define COHORT_DEVICE inline
#define COHORT_UNROLL
#define COHORT_NO_UNROLL
#endif
