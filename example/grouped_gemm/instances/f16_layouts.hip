#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration f16_layouts = register_other_layouts<f16>();

}  // namespace cohort::example
