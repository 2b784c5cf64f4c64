// 8-bit operands whose scales follow the sum.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_bytes() {
  add_every_form<fp8_e4m3, f16>();
  add_every_form<fp8_e4m3_fnuz, f16>();
  add_every_form<fp8_e5m2, f16>();
  add_every_form<fp8_e5m2_fnuz, f16>();
  add_every_form<std::int8_t, float>();
}

}  // namespace cohort::precompiled
