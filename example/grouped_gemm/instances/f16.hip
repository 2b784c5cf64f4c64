#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration f16_instance{instantiate<f16>()};

}  // namespace cohort::example
