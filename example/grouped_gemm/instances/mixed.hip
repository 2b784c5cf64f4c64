#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration mixed_instances{instantiate<bf16, float>(), instantiate<f16, bf16>()};

}  // namespace cohort::example
