// Together, the three sources have every default configuration of grouped GEMM, and every loader,
// multiply step and store.
#include "instances/layer_gemms.hpp"

COHORT_SHARED_GEMM(Down<cohort::bf16>);
COHORT_SHARED_GEMM(Down<cohort::precompiled::Int4>);
COHORT_SHARED_GEMM(Down<cohort::precompiled::Fp8Weights>);

namespace cohort::precompiled {
namespace {

[[maybe_unused]] const bool are_added = [] {
  add_gemm<Down<bf16>>();
  add_gemm<RaggedKGemm<bf16, bf16, Layout::column_major, Layout::row_major>>();
  add_gemm<GroupedGemm<bf16, bf16, Layout::row_major, Layout::preshuffled>>();
  add_gemm<Down<Int4>>();
  add_gemm<Down<Fp8Weights>>();
  return true;
}();

}  // namespace
}  // namespace cohort::precompiled
