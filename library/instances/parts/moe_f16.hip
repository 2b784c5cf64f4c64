// The expert layer in f16.
#include "instances/instantiate_layer.hpp"

namespace cohort::precompiled {

void add_moe_f16() {
  add_layer<f16, f16>();
  add_layer<f16, WeightOnly<f16, fp4x2>>();
  add_layer<f16, WeightOnly<f16, int4x2>>();
  add_layer<f16, WeightOnly<f16, fp8_e4m3>>();
}

}  // namespace cohort::precompiled
