// The expert layer with fp8 weights beside activations that stay bf16. On gfx942, only this one
// takes OCP's codes as checkpoints have them.
#include "instances/instantiate_layer.hpp"

namespace cohort::precompiled {

void add_moe_fp8_weights() { add_layer<bf16, WeightOnly<bf16, fp8_e4m3>>(); }

}  // namespace cohort::precompiled
