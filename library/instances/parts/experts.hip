// An expert layer's first GEMM. Its second is a plain one.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

template <class Fp8>
void add_fp8_experts() {
  using Gemm = GroupedGemm<BlockScaled<Fp8>, bf16>;
  add_gemm<GatedQuantized<Gathered<Gemm>, Fp8>>();
}

void add_experts() {
  add_gemm<Gated<Gathered<GroupedGemm<bf16>>>>();
  add_fp8_experts<fp8_e4m3>();
  add_fp8_experts<fp8_e4m3_fnuz>();
}

}  // namespace cohort::precompiled
