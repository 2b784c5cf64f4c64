#pragma once

#include <initializer_list>

#include "grouped_gemm/call.hpp"

namespace cohort::example {

struct GemmInstance {
  GemmKind kind;
  std::vector<Config> (*configs)();
  Status (*plan)(const GemmCall&, Plan&);
  std::size_t (*workspace_bytes)(const GemmCall&);
  Status (*run)(const GemmCall&, Workspace, void* stream);
};

/// Declared at namespace scope, it makes the instances known to GemmCall.
struct Registration {
  Registration(std::initializer_list<GemmInstance> added);
};

}  // namespace cohort::example
