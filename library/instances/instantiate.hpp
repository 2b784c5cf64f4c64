// For a part's source, which includes its operators' headers: adding an instance compiles its
// kernels.
#pragma once

#include <cstring>

#include "cohort/runtime/api.hpp"
#include "instances/call.hpp"

namespace cohort::precompiled {

template <class Arguments>
Arguments arguments_of(const Call& call) {
  Arguments typed;
  std::memcpy(static_cast<void*>(&typed), call.arguments, sizeof typed);
  return typed;
}

/// For operators that have no Config.
template <class Arguments>
void add_operator() {
  constexpr bool has_workspace = signature_of(Arguments{}).op == Operator::route;
  add({signature_of(Arguments{}),
       {},
       []([[maybe_unused]] const Call& call, Plan& out) {
         out = {};
         if constexpr (has_workspace)
           out.workspace_bytes = workspace_bytes(arguments_of<Arguments>(call));
         return Status();
       },
       [](const Call& call, [[maybe_unused]] Workspace workspace, void* stream) {
         if constexpr (has_workspace) {
           return run(arguments_of<Arguments>(call), workspace, static_cast<Stream>(stream));
         } else {
           return run(arguments_of<Arguments>(call), static_cast<Stream>(stream));
         }
       }});
}

}  // namespace cohort::precompiled
