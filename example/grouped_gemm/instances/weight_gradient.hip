// The layouts that ragged K has by default.
#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration weight_gradient_instances{
    instantiate<bf16, bf16, Layout::column_major, Layout::row_major>()};

}  // namespace cohort::example
