#include "cohort/quantize.hpp"
#include "moe/instantiate_gemm.hpp"
#include "moe/steps.hpp"

namespace cohort::moe {

template struct Instance<Bf16Up>;
template struct Instance<Bf16Gemm>;

// A target gets kernels only for the fp8 type that it multiplies.
template struct Instance<Fp8Up<fp8_e4m3>>;
template struct Instance<Fp8Up<fp8_e4m3_fnuz>>;
template struct Instance<Fp8Gemm<fp8_e4m3>>;
template struct Instance<Fp8Gemm<fp8_e4m3_fnuz>>;

template struct Instance<Pinned<Bf16Up>>;
template struct Instance<Pinned<Fp8Up<fp8_e4m3>>>;
template struct Instance<Pinned<Fp8Up<fp8_e4m3_fnuz>>>;

template struct Instance<Quantize<bf16, fp8_e4m3>>;
template struct Instance<Quantize<bf16, fp8_e4m3_fnuz>>;

}  // namespace cohort::moe
