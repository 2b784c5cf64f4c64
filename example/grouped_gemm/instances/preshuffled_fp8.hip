#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration preshuffled_fp8_instances{
    instantiate<fp8_e4m3, f16, Layout::row_major, Layout::preshuffled>(),
    instantiate<fp8_e4m3_fnuz, f16, Layout::row_major, Layout::preshuffled>(),
    instantiate<BlockScaled<fp8_e4m3>, f16, Layout::row_major, Layout::preshuffled>(),
    instantiate<BlockScaled<fp8_e4m3_fnuz>, f16, Layout::row_major, Layout::preshuffled>()};

}  // namespace cohort::example
