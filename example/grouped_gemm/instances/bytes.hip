#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration bytes_instances{instantiate<fp8_e4m3, f16>(), instantiate<fp8_e4m3_fnuz, f16>(),
                                   instantiate<fp8_e5m2, f16>(), instantiate<fp8_e5m2_fnuz, f16>(),
                                   instantiate<std::int8_t, float>()};

}  // namespace cohort::example
