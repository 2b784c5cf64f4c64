// As instantiate.hpp, for the expert layer. Another source compiles the GEMMs of layer_gemms.hpp.
#pragma once

#include "cohort/moe.hpp"
#include "instances/layer_gemms.hpp"

namespace cohort::precompiled {

template <class T, class In>
void add_layer() {
  using Layer = MoeLayer<T, In>;
  add({.signature = signature_of(Layer{}),
       .plan =
           [](const Call& call, Plan& out) {
             MoePlan chosen{};
             const Status status = call.plan(chosen);
             out = {chosen.up, chosen.workspace_bytes};
             return status;
           },
       .run =
           [](const Call& call, Workspace workspace, void* stream) {
             return run(arguments_of<Layer>(call), workspace, static_cast<Stream>(stream));
           },
       .plan_layer = [](const Call& call,
                        MoePlan& out) { return plan(arguments_of<Layer>(call), out); }});
}

}  // namespace cohort::precompiled
