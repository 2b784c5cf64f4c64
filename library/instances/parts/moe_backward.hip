#include "instances/instantiate_backward.hpp"

namespace cohort::precompiled {

void add_moe_backward() { add_layer_backward<bf16>(); }

}  // namespace cohort::precompiled
