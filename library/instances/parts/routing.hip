#include "cohort/routing.hpp"
#include "instances/instantiate.hpp"

namespace cohort::precompiled {

void add_routing() {
  add_operator<Route<std::int32_t>>();
  add_operator<Route<std::int64_t>>();
  add_operator<Combine<bf16>>();
  add_operator<Combine<f16>>();
  add_operator<Combine<float>>();
  add_operator<Combine<float, f16>>();
  add_operator<Combine<f16, float>>();
}

}  // namespace cohort::precompiled
