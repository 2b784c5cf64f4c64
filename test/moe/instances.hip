#include "cohort/preshuffle.hpp"
#include "cohort/routing.hpp"
#include "moe/instantiate.hpp"

namespace cohort::moe {

template struct Instance<Route<std::int64_t>>;
template struct Instance<Combine<float, f16>>;
template struct Instance<Combine<f16, float>>;

template struct Instance<Preshuffle<fp4x2>>;
template struct Instance<Preshuffle<fp8_e4m3>>;
template struct Instance<Preshuffle<bf16>>;
template struct Instance<Preshuffle<float>>;
template struct Instance<ConvertToFnuz<fp8_e4m3, float>>;
template struct Instance<ConvertToFnuz<fp8_e5m2, e8m0>>;

}  // namespace cohort::moe
