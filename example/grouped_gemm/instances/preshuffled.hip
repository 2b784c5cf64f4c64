#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration preshuffled_instances{
    instantiate<f16, f16, Layout::row_major, Layout::preshuffled>(),
    instantiate<bf16, bf16, Layout::row_major, Layout::preshuffled>()};

}  // namespace cohort::example
