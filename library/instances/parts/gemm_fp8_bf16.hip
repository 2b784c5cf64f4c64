// fp8 as models use it.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_fp8_bf16() {
  add_every_form<fp8_e4m3, bf16>();
  add_every_form<fp8_e4m3_fnuz, bf16>();
  add_every_form<BlockScaled<fp8_e4m3>, bf16>();
  add_every_form<BlockScaled<fp8_e4m3_fnuz>, bf16>();
}

}  // namespace cohort::precompiled
