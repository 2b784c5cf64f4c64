// Defines Instance for the operators whose headers the source includes.
#pragma once

#include "cohort/runtime/api.hpp"
#include "moe/instance.hpp"

namespace cohort::moe {

template <class Args>
Status Instance<Args>::prepare([[maybe_unused]] const Args& args, Plan& chosen) {
  chosen = {};
  if constexpr (requires { plan(args, chosen); }) {
    return plan(args, chosen);
  } else {
    if constexpr (requires { workspace_bytes(args); }) {
      chosen.workspace_bytes = workspace_bytes(args);
    }
    return {};
  }
}

template <class Args>
Status Instance<Args>::enqueue(const Args& args, [[maybe_unused]] Workspace workspace,
                               const support::DeviceStream& stream) {
  if constexpr (requires { run(args, workspace, Stream{}); }) {
    return run(args, workspace, static_cast<Stream>(stream.handle()));
  } else {
    return run(args, static_cast<Stream>(stream.handle()));
  }
}

}  // namespace cohort::moe
