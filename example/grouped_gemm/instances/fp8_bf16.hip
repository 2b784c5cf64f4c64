// The benchmark's. Of OCP and FNUZ, only the one that a target has gets kernels.
#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration fp8_bf16_instances{
    instantiate<fp8_e4m3, bf16>(), instantiate<fp8_e4m3_fnuz, bf16>(),
    instantiate<BlockScaled<fp8_e4m3>, bf16>(), instantiate<BlockScaled<fp8_e4m3_fnuz>, bf16>()};

}  // namespace cohort::example
