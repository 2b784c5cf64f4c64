// Grouped convolution. Each function takes a ConvForward, ConvBackwardData or ConvBackwardWeight,
// and has a form with a pinned configuration, such as run<config>(...), which compiles only that
// one.
#pragma once

#include <cstddef>

#include "cohort/epilogue/bias_residual.hpp"
#include "cohort/op/common/unmatched.hpp"
#include "cohort/op/conv/call.hpp"

namespace cohort {

/// Checks the problem, and says how it would run on the current device.
template <detail::ConvForm Conv>
Status plan(const Conv& conv, ConvPlan& plan) {
  return detail::plan_conv(conv, nullptr, plan);
}

template <Config config, detail::ConvForm Conv>
Status plan(const Conv& conv, ConvPlan& plan) {
  static_assert(detail::is_buildable<config>());
  const Config pinned = config;
  return detail::plan_conv(conv, &pinned, plan);
}

/// 0 for a problem that cannot run; `run` then gives the reason.
template <detail::ConvForm Conv>
std::size_t workspace_bytes(const Conv& conv) {
  ConvPlan chosen{};
  return plan(conv, chosen) ? chosen.workspace_bytes : 0;
}

template <Config config, detail::ConvForm Conv>
std::size_t workspace_bytes(const Conv& conv) {
  ConvPlan chosen{};
  return plan<config>(conv, chosen) ? chosen.workspace_bytes : 0;
}

/// Enqueues the convolution. Forward and backward-data take an epilogue: a device functor
/// float(float, ConvPosition), which sees each finished fp32 sum once, before it is rounded.
template <detail::ConvForm Conv, class Epilogue = PassThrough>
Status run(const Conv& conv, Workspace workspace, Stream stream = {},
           const Epilogue& epilogue = {}) {
  static_assert(detail::is_conv_epilogue<Conv, Epilogue>());
  Device device{};
  COHORT_DETAIL_TRY(detail::check(conv));
  COHORT_DETAIL_TRY(current_device(device));
  using Call = decltype(detail::call_of(conv, device));
  const Call call = detail::call_of(conv, device);
  const detail::ConvChoice choice = detail::choose_conv(conv, call, device);
  if constexpr (detail::has_halo<Call>) {
    if (choice.halo) {
      COHORT_DETAIL_TRY(
          detail::check_overlap(conv, workspace, choice.halo->workspace_bytes(), epilogue));
      return call.run_halo(*choice.halo, workspace, stream, epilogue);
    }
  }
  return detail::with_index<Call::configs>(choice.index, [&](auto index) {
    return detail::run_conv<Call::configs[decltype(index)::value]>(conv, call, choice.merge,
                                                                   workspace, stream, epilogue);
  });
}

template <Config config, detail::ConvForm Conv, class Epilogue = PassThrough>
Status run(const Conv& conv, Workspace workspace, Stream stream = {},
           const Epilogue& epilogue = {}) {
  static_assert(detail::is_buildable<config>() && detail::is_conv_epilogue<Conv, Epilogue>());
  Device device{};
  COHORT_DETAIL_TRY(detail::check(conv));
  COHORT_DETAIL_TRY(current_device(device));
  const auto call = detail::call_of(conv, device);
  const Config pinned = config;
  return detail::run_conv<config>(conv, call, call.choose(pinned).merge, workspace, stream,
                                  epilogue);
}

}  // namespace cohort
