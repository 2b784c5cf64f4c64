// Grouped GEMM. Each function takes a GroupedGemm or a GroupedGemmList, and has a form with a
// pinned configuration, such as run<config>(...), which compiles only that kernel.
#pragma once

#include <cstddef>

#include "cohort/core/plan.hpp"
#include "cohort/op/gemm/launch.hpp"

namespace cohort {
namespace detail {

template <class Gemm>
concept GemmForm = requires(const Gemm& gemm) { detail::check_gemm(gemm); };

/// Chooses the configuration if `pinned` is null.
template <class Gemm>
Status plan_gemm(const Gemm& gemm, const Config* pinned, Plan& plan) {
  GemmLaunch launch;
  COHORT_DETAIL_TRY(check_gemm(gemm));
  COHORT_DETAIL_TRY(current_device(launch.device));
  const Config config =
      pinned != nullptr ? *pinned : gemm_configs[choose_gemm_config(gemm, launch.device)];
  COHORT_DETAIL_TRY(lay_out(gemm, config, launch));
  plan = {config, launch.workspace.bytes()};
  return {};
}

}  // namespace detail

/// Checks the problem, and says how it would run on the current device.
template <detail::GemmForm Gemm>
Status plan(const Gemm& gemm, Plan& plan) {
  return detail::plan_gemm(gemm, nullptr, plan);
}

template <Config config, detail::GemmForm Gemm>
Status plan(const Gemm& gemm, Plan& plan) {
  const Config pinned = config;
  return detail::plan_gemm(gemm, &pinned, plan);
}

/// 0 for a problem that cannot run; `run` then gives the reason.
template <detail::GemmForm Gemm>
std::size_t workspace_bytes(const Gemm& gemm) {
  Plan chosen{};
  return plan(gemm, chosen) ? chosen.workspace_bytes : 0;
}

template <Config config, detail::GemmForm Gemm>
std::size_t workspace_bytes(const Gemm& gemm) {
  Plan chosen{};
  return plan<config>(gemm, chosen) ? chosen.workspace_bytes : 0;
}

/// Enqueues E = epilogue(A x B). The epilogue is a device functor float(float, GemmPosition), which
/// sees each finished fp32 sum once, before it is rounded.
template <detail::GemmForm Gemm, class Epilogue = PassThrough>
Status run(const Gemm& gemm, Workspace workspace, Stream stream = {},
           const Epilogue& epilogue = {}) {
  Device device{};
  COHORT_DETAIL_TRY(detail::check_gemm(gemm));
  COHORT_DETAIL_TRY(current_device(device));
  return detail::with_index<gemm_configs>(
      detail::choose_gemm_config(gemm, device), [&](auto index) {
        return detail::launch_gemm<gemm_configs[decltype(index)::value]>(gemm, device, workspace,
                                                                         stream, epilogue);
      });
}

template <Config config, detail::GemmForm Gemm, class Epilogue = PassThrough>
Status run(const Gemm& gemm, Workspace workspace, Stream stream = {},
           const Epilogue& epilogue = {}) {
  Device device{};
  COHORT_DETAIL_TRY(detail::check_gemm(gemm));
  COHORT_DETAIL_TRY(current_device(device));
  if constexpr (detail::is_enabled(config.target)) {
    return detail::launch_gemm<config>(gemm, device, workspace, stream, epilogue);
  } else {
    return detail::check_target(config, device);
  }
}

}  // namespace cohort
