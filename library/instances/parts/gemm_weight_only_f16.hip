// The pairs of activations and weights that gemm_weight_only lacks, most of them with f16.
#include "instances/layer_gemms.hpp"

namespace cohort::precompiled {

void add_gemm_weight_only_f16() {
  add_weight_only<f16, fp4x2>();
  add_weight_only<f16, int4x2>();
  add_weight_only<f16, fp8_e4m3>();
  add_weight_only<bf16, std::int8_t>();
}

}  // namespace cohort::precompiled

COHORT_SHARED_GEMM(HalfDown<cohort::fp4x2>);
COHORT_SHARED_GEMM(HalfDown<cohort::int4x2>);
COHORT_SHARED_GEMM(HalfDown<cohort::fp8_e4m3>);
