#include "moe/instantiate_gemm.hpp"
#include "test/moe/gemm_forms.hpp"

namespace cohort::moe {

template struct Instance<Gathered<test::ShuffledGemm>>;
template struct Instance<Pinned<Gathered<test::ShuffledGemm>>>;
template struct Instance<Gated<test::ShuffledMasked>>;
template struct Instance<Pinned<Gated<test::ShuffledMasked>>>;
template struct Instance<Gated<test::RowMajorList>>;

// A target gets kernels only for the fp8 type that it multiplies.
template struct Instance<Gathered<Fp8Gemm<fp8_e4m3>>>;
template struct Instance<Pinned<Gathered<Fp8Gemm<fp8_e4m3>>>>;
template struct Instance<Gated<Gathered<Fp8Gemm<fp8_e4m3>>>>;
template struct Instance<Pinned<Gated<Gathered<Fp8Gemm<fp8_e4m3>>>>>;
template struct Instance<GatedQuantized<test::ShuffledMasked, fp8_e4m3, e8m0>>;
template struct Instance<Pinned<GatedQuantized<test::ShuffledMasked, fp8_e4m3, e8m0>>>;

template struct Instance<Gathered<Fp8Gemm<fp8_e4m3_fnuz>>>;
template struct Instance<Pinned<Gathered<Fp8Gemm<fp8_e4m3_fnuz>>>>;
template struct Instance<Gated<Gathered<Fp8Gemm<fp8_e4m3_fnuz>>>>;
template struct Instance<Pinned<Gated<Gathered<Fp8Gemm<fp8_e4m3_fnuz>>>>>;
template struct Instance<GatedQuantized<test::ShuffledMasked, fp8_e4m3_fnuz, e8m0>>;
template struct Instance<Pinned<GatedQuantized<test::ShuffledMasked, fp8_e4m3_fnuz, e8m0>>>;

}  // namespace cohort::moe
