#include "instances/instantiate_layer.hpp"

COHORT_SHARED_GEMM(Up<cohort::bf16>);
COHORT_SHARED_GEMM(Fp8Up<cohort::fp8_e4m3>);
COHORT_SHARED_GEMM(Fp8Up<cohort::fp8_e4m3_fnuz>);
COHORT_SHARED_GEMM(Up<cohort::precompiled::Mxfp4>);

namespace cohort::precompiled {
namespace {

[[maybe_unused]] const bool are_added = [] {
  add_gemm<Up<bf16>>();
  add_gemm<Fp8Up<fp8_e4m3>>();
  add_gemm<Fp8Up<fp8_e4m3_fnuz>>();
  add_gemm<Up<Mxfp4>>();
  add_layer<bf16, bf16>();
  add_layer<bf16, BlockScaled<fp8_e4m3>>();
  add_layer<bf16, BlockScaled<fp8_e4m3_fnuz>>();
  return true;
}();

}  // namespace
}  // namespace cohort::precompiled
