// Kinds that no program holds.
#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration test_instances{
    instantiate<Mixed<fp8_e4m3, fp8_e5m2>, float, Layout::column_major, Layout::row_major>(),
    instantiate<Mixed<fp8_e4m3_fnuz, fp8_e5m2_fnuz>, float, Layout::column_major,
                Layout::row_major>(),
    instantiate<MxScaled<fp8_e4m3, fp4x2>, float, Layout::row_major, Layout::preshuffled>()};

}  // namespace cohort::example
