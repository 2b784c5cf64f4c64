#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration scaled_instances{
    instantiate<BlockScaled<fp8_e4m3>, f16>(),    instantiate<BlockScaled<fp8_e4m3_fnuz>, f16>(),
    instantiate<BlockScaled<fp8_e5m2>, f16>(),    instantiate<BlockScaled<fp8_e5m2_fnuz>, f16>(),
    instantiate<MxScaled<fp8_e4m3>, f16>(),       instantiate<MxScaled<fp4x2>, f16>(),
    instantiate<MxScaled<fp8_e4m3, fp4x2>, f16>()};

}  // namespace cohort::example
