// bf16 operands whose sums stay fp32, in each form's default layouts.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_float_result() {
  add_stacked_forms<bf16, float>();
  add_gemm<GroupedGemmList<bf16, float>>();
  add_gemm<RaggedKGemm<bf16, float>>();
}

}  // namespace cohort::precompiled
