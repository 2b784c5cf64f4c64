#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_multi_d() {
  add_every_form<f16, f16, Layout::row_major, Layout::column_major, true>();
  add_every_form<bf16, bf16, Layout::row_major, Layout::column_major, true>();
}

}  // namespace cohort::precompiled
