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
  return detail::plan_conv(conv, plan);
}

template <Config config, detail::ConvForm Conv>
Status plan(const Conv& conv, ConvPlan& plan) {
  static_assert(detail::is_buildable_for_conv<config>());
  return detail::with_pinned(conv, config,
                             [&](const auto& algorithm) { return algorithm.plan(plan); });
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
  detail::ConvCall call{};
  COHORT_DETAIL_TRY(detail::checked_call(conv, call));
  return detail::with_algorithm(conv, call, [&](const auto& algorithm) -> Status {
    COHORT_DETAIL_TRY(detail::check_launch(conv, algorithm, workspace, epilogue));
    return algorithm.launch(workspace, stream, detail::ConvFormOf<Conv>::functor(epilogue));
  });
}

template <Config config, detail::ConvForm Conv, class Epilogue = PassThrough>
Status run(const Conv& conv, Workspace workspace, Stream stream = {},
           const Epilogue& epilogue = {}) {
  static_assert(detail::is_buildable_for_conv<config>() &&
                detail::is_conv_epilogue<Conv, Epilogue>());
  return detail::with_pinned(conv, config, [&](const auto& algorithm) -> Status {
    COHORT_DETAIL_TRY(detail::check_launch(conv, algorithm, workspace, epilogue));
    return algorithm.template launch_pinned<config>(workspace, stream,
                                                    detail::ConvFormOf<Conv>::functor(epilogue));
  });
}

}  // namespace cohort
