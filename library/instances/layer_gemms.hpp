// The GEMMs that parts have anyway and that the layer also runs. Each is compiled in the one source
// that names it in COHORT_SHARED_GEMM.
#pragma once

#include "instances/instantiate_gemm.hpp"

#define COHORT_SHARED_GEMM(...)                                                             \
  template cohort::Status cohort::detail::run_gemm(const cohort::precompiled::__VA_ARGS__&, \
                                                   Workspace, Stream, const PassThrough&,   \
                                                   const Config*)

namespace cohort::precompiled {

template <class In, class T = bf16>
using Down = GroupedGemm<In, T>;
template <class Code>
using HalfDown = Down<WeightOnly<f16, Code>, f16>;
template <class In>
using Up = Gated<Gathered<Down<In>>>;
template <class Fp8>
using Fp8Down = Down<BlockScaled<Fp8>>;
template <class Fp8>
using Fp8Up = GatedQuantized<Gathered<Fp8Down<Fp8>>, Fp8>;
using Mxfp4 = WeightOnly<bf16, fp4x2>;
using Int4 = WeightOnly<bf16, int4x2>;
using Fp8Weights = WeightOnly<bf16, fp8_e4m3>;

}  // namespace cohort::precompiled

extern COHORT_SHARED_GEMM(Down<cohort::bf16>);
extern COHORT_SHARED_GEMM(Up<cohort::bf16>);
extern COHORT_SHARED_GEMM(Fp8Down<cohort::fp8_e4m3>);
extern COHORT_SHARED_GEMM(Fp8Up<cohort::fp8_e4m3>);
extern COHORT_SHARED_GEMM(Fp8Down<cohort::fp8_e4m3_fnuz>);
extern COHORT_SHARED_GEMM(Fp8Up<cohort::fp8_e4m3_fnuz>);
extern COHORT_SHARED_GEMM(Down<cohort::precompiled::Mxfp4>);
extern COHORT_SHARED_GEMM(Up<cohort::precompiled::Mxfp4>);
extern COHORT_SHARED_GEMM(Down<cohort::precompiled::Int4>);
extern COHORT_SHARED_GEMM(Up<cohort::precompiled::Int4>);
extern COHORT_SHARED_GEMM(Down<cohort::precompiled::Fp8Weights>);
extern COHORT_SHARED_GEMM(Down<cohort::f16, cohort::f16>);
extern COHORT_SHARED_GEMM(HalfDown<cohort::fp4x2>);
extern COHORT_SHARED_GEMM(HalfDown<cohort::int4x2>);
extern COHORT_SHARED_GEMM(HalfDown<cohort::fp8_e4m3>);
