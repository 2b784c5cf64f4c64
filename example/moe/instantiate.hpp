// Defines Instance for the operators whose headers the source includes.
#pragma once

#include "cohort/runtime/api.hpp"
#include "moe/instance.hpp"

namespace cohort::moe {

template <class Args>
concept IsGemm = requires { &Args::kbatch; } || requires { &Args::gemm; };

template <class Args>
concept TakesWorkspace = IsGemm<Args> || requires { &Args::expert_ids; };

template <class Args>
Status Instance<Args>::prepare([[maybe_unused]] const Args& args, Plan& chosen) {
  chosen = {};
  if constexpr (IsGemm<Args>) {
    return plan(args, chosen);
  } else {
    if constexpr (TakesWorkspace<Args>) chosen.workspace_bytes = workspace_bytes(args);
    return {};
  }
}

template <class Args>
Status Instance<Args>::enqueue(const Args& args, [[maybe_unused]] Workspace workspace,
                               const support::DeviceStream& stream) {
  if constexpr (TakesWorkspace<Args>) {
    return run(args, workspace, static_cast<Stream>(stream.handle()));
  } else {
    return run(args, static_cast<Stream>(stream.handle()));
  }
}

}  // namespace cohort::moe
