#include "instances/instantiate_backward.hpp"

namespace cohort::precompiled {

void add_moe_backward_f16() { add_layer_backward<f16>(); }

}  // namespace cohort::precompiled
