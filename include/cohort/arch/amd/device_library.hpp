// Functions of the device library that HIP's headers call up to 7.2, and that clang 23 no longer
// declares for them. Without these, those headers and rocPRIM's do not compile.
#pragma once

#if defined(__HIP__) && __clang_major__ >= 23
#pragma clang system_header
#include <hip/hip_version.h>

#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR <= 702
namespace cohort::detail {
using HalfPair = _Float16 __attribute__((ext_vector_type(2)));
using ShortPair = short __attribute__((ext_vector_type(2)));
}  // namespace cohort::detail

#define COHORT_DETAIL_DECLARE extern "C" __attribute__((device))
#define COHORT_DETAIL_PAIR cohort::detail::HalfPair
#define COHORT_DETAIL_UNARY(name)                                                    \
  COHORT_DETAIL_DECLARE _Float16 __ocml_##name##_f16(_Float16);                      \
  COHORT_DETAIL_DECLARE COHORT_DETAIL_PAIR __ocml_##name##_2f16(COHORT_DETAIL_PAIR); \
  COHORT_DETAIL_DECLARE float __ocml_##name##_f32(float);                            \
  COHORT_DETAIL_DECLARE double __ocml_##name##_f64(double)

COHORT_DETAIL_UNARY(ceil);
COHORT_DETAIL_UNARY(cos);
COHORT_DETAIL_UNARY(exp);
COHORT_DETAIL_UNARY(exp10);
COHORT_DETAIL_UNARY(exp2);
COHORT_DETAIL_UNARY(floor);
COHORT_DETAIL_UNARY(log);
COHORT_DETAIL_UNARY(log10);
COHORT_DETAIL_UNARY(log2);
COHORT_DETAIL_UNARY(rint);
COHORT_DETAIL_UNARY(rsqrt);
COHORT_DETAIL_UNARY(sin);
COHORT_DETAIL_UNARY(sqrt);
COHORT_DETAIL_UNARY(trunc);
COHORT_DETAIL_DECLARE float __ocml_fma_f32(float, float, float);
COHORT_DETAIL_DECLARE _Float16 __ocml_fma_f16(_Float16, _Float16, _Float16);
COHORT_DETAIL_DECLARE COHORT_DETAIL_PAIR __ocml_fma_2f16(COHORT_DETAIL_PAIR, COHORT_DETAIL_PAIR,
                                                         COHORT_DETAIL_PAIR);
COHORT_DETAIL_DECLARE cohort::detail::ShortPair __ocml_isinf_2f16(COHORT_DETAIL_PAIR);
COHORT_DETAIL_DECLARE float __ockl_fdot2(COHORT_DETAIL_PAIR, COHORT_DETAIL_PAIR, float, bool);

#undef COHORT_DETAIL_UNARY
#undef COHORT_DETAIL_PAIR
#undef COHORT_DETAIL_DECLARE
#endif
#endif
