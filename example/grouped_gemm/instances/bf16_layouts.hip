#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration bf16_layouts_instances{
    instantiate<bf16, bf16, Layout::row_major, Layout::row_major>(),
    instantiate<bf16, bf16, Layout::column_major, Layout::column_major>()};

}  // namespace cohort::example
