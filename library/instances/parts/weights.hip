#include "cohort/preshuffle.hpp"
#include "cohort/repack.hpp"
#include "instances/instantiate.hpp"

namespace cohort::precompiled {

void add_weights() {
  add_operator<Preshuffle<fp4x2>>();
  add_operator<Preshuffle<fp8_e4m3>>();
  add_operator<Preshuffle<bf16>>();
  add_operator<Preshuffle<float>>();
  add_operator<ConvertToFnuz<fp8_e4m3, float>>();
  add_operator<ConvertToFnuz<fp8_e5m2, e8m0>>();
  add_operator<Repack<fp4x2, e8m0>>();
  add_operator<Repack<int4x2, bf16>>();
  add_operator<Repack<int4x2, f16>>();
  add_operator<Repack<int4x2, bf16, f16>>();
  add_operator<Repack<fp8_e4m3, float>>();
  add_operator<Repack<fp8_e4m3, float, e8m0>>();
}

}  // namespace cohort::precompiled
