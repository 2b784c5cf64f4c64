// A row-major B, as for the gradient of the tokens.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_row_major() {
  add_every_form<f16, f16, Layout::row_major, Layout::row_major>();
  add_every_form<bf16, bf16, Layout::row_major, Layout::row_major>();
}

}  // namespace cohort::precompiled
