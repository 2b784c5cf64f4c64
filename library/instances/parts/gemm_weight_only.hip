// 16-bit activations by quantized weights.
#include "instances/layer_gemms.hpp"

namespace cohort::precompiled {

void add_gemm_weight_only() {
  add_weight_only<bf16, fp4x2>();
  add_weight_only<bf16, int4x2>();
  add_weight_only<bf16, fp8_e4m3>();
  add_weight_only<f16, std::int8_t>();
}

}  // namespace cohort::precompiled

COHORT_SHARED_GEMM(Down<cohort::precompiled::Mxfp4>);
COHORT_SHARED_GEMM(Down<cohort::precompiled::Int4>);
COHORT_SHARED_GEMM(Down<cohort::precompiled::Fp8Weights>);
