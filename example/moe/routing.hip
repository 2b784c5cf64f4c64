#include "cohort/routing.hpp"

#include "moe/instantiate.hpp"

namespace cohort::moe {

template struct Instance<Route<>>;
template struct Instance<Combine<bf16>>;

}  // namespace cohort::moe
