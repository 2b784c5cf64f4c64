#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_preshuffled() {
  add_every_form<f16, f16, Layout::row_major, Layout::preshuffled>();
  add_every_form<bf16, bf16, Layout::row_major, Layout::preshuffled>();
}

}  // namespace cohort::precompiled
