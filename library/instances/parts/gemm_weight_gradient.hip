// The layouts that ragged K has by default.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_weight_gradient() {
  add_every_form<f16, f16, Layout::column_major, Layout::row_major>();
  add_every_form<bf16, bf16, Layout::column_major, Layout::row_major>();
}

}  // namespace cohort::precompiled
