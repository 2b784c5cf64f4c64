#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration f16_layouts_instances{
    instantiate<f16, f16, Layout::row_major, Layout::row_major>(),
    instantiate<f16, f16, Layout::column_major, Layout::column_major>(),
    instantiate<f16, f16, Layout::column_major, Layout::row_major>()};

}  // namespace cohort::example
