// MX and int8 operands with the result's type that models have.
#include "instances/instantiate_gemm.hpp"

namespace cohort::precompiled {

void add_gemm_scaled_bf16() {
  add_stacked_forms<MxScaled<fp8_e4m3>, bf16>();
  add_stacked_forms<MxScaled<fp4x2>, bf16>();
  add_stacked_forms<MxScaled<fp8_e4m3, fp4x2>, bf16>();
  add_stacked_forms<std::int8_t, bf16>();
}

}  // namespace cohort::precompiled
