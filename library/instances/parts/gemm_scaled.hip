// Scales along K.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_scaled() {
  add_every_form<BlockScaled<fp8_e4m3>, f16>();
  add_every_form<BlockScaled<fp8_e4m3_fnuz>, f16>();
  add_every_form<BlockScaled<fp8_e5m2>, f16>();
  add_every_form<BlockScaled<fp8_e5m2_fnuz>, f16>();
  add_every_form<MxScaled<fp8_e4m3>, f16>();
  add_every_form<MxScaled<fp4x2>, f16>();
  add_every_form<MxScaled<fp8_e4m3, fp4x2>, f16>();
}

}  // namespace cohort::precompiled
