// 16-bit operands in the default layouts.
#include "instances/layer_gemms.hpp"

namespace cohort::precompiled {

void add_gemm() {
  add_every_form<f16>();
  add_every_form<bf16>();
}

}  // namespace cohort::precompiled

COHORT_SHARED_GEMM(Down<cohort::bf16>);
COHORT_SHARED_GEMM(Down<cohort::f16, cohort::f16>);
