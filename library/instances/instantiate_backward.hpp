// As instantiate.hpp, for the expert layer's backward pass.
#pragma once

#include "cohort/moe_backward.hpp"
#include "instances/instantiate.hpp"

namespace cohort::precompiled {

/// Its Plan has the configuration of dy x Down.
template <class T>
void add_layer_backward() {
  using Arguments = MoeLayerBackward<T>;
  add({signature_of(Arguments{}),
       {},
       [](const Call& call, Plan& out) {
         MoeBackwardPlan chosen{};
         const Status status = plan(arguments_of<Arguments>(call), chosen);
         out = {chosen.activations, chosen.workspace_bytes};
         return status;
       },
       [](const Call& call, Workspace workspace, void* stream) {
         return run(arguments_of<Arguments>(call), workspace, static_cast<Stream>(stream));
       }});
}

}  // namespace cohort::precompiled
