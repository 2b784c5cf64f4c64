#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration bf16_layouts = register_other_layouts<bf16>();

}  // namespace cohort::example
