// The last pair of layouts, and results of another type.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_other() {
  add_every_form<f16, f16, Layout::column_major, Layout::column_major>();
  add_every_form<bf16, bf16, Layout::column_major, Layout::column_major>();
  add_every_form<bf16, float>();
  add_every_form<f16, bf16>();
}

}  // namespace cohort::precompiled
