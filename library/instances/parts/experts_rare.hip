// Gathered and gated forms that only tests need.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

template <class Fp8>
void add_rare_fp8_experts() {
  using Gemm = Gathered<GroupedGemm<BlockScaled<Fp8>, bf16>>;
  add_gemm<Gemm>();
  add_gemm<Gated<Gemm>>();
  add_gemm<GatedQuantized<MaskedGemm<bf16, bf16, Layout::preshuffled>, Fp8, e8m0>>();
}

void add_experts_rare() {
  add_gemm<Gathered<GroupedGemm<bf16, bf16, Layout::row_major, Layout::preshuffled>>>();
  add_gemm<Gated<MaskedGemm<bf16, bf16, Layout::preshuffled>>>();
  add_gemm<Gated<GroupedGemmList<f16, float, Layout::row_major, Layout::row_major>>>();
  add_rare_fp8_experts<fp8_e4m3>();
  add_rare_fp8_experts<fp8_e4m3_fnuz>();
}

}  // namespace cohort::precompiled
