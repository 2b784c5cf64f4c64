#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration bf16_instance{instantiate<bf16>()};

}  // namespace cohort::example
