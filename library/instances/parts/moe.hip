// The expert layer in each format that models ship in.
#include "instances/instantiate_layer.hpp"

namespace cohort::precompiled {

void add_moe() {
  add_layer<bf16, bf16>();
  add_layer<bf16, BlockScaled<fp8_e4m3>>();
  add_layer<bf16, BlockScaled<fp8_e4m3_fnuz>>();
  add_layer<bf16, MxScaled<fp8_e4m3, fp4x2>>();
  add_layer<bf16, Mxfp4>();
  add_layer<bf16, Int4>();
}

}  // namespace cohort::precompiled
