// From a caller's arguments to the direction's planner, and on to a configuration.
#pragma once

#include <cstddef>
#include <optional>

#include "cohort/op/conv/data_launch.hpp"
#include "cohort/op/conv/weight_launch.hpp"

namespace cohort::detail {

template <class T, ImageLayout layout>
DataConvCall<T, layout> call_of(const ConvForward<T, layout>& conv, const Device& device) {
  return {geometry_of(conv.shape, layout, conv.x, conv.w, conv.y), conv.shape.transposed,
          conv.num_groups_to_merge, device};
}

template <class T, ImageLayout layout>
DataConvCall<T, layout> call_of(const ConvBackwardData<T, layout>& conv, const Device& device) {
  return {geometry_of(conv.shape, layout, conv.dx, conv.w, conv.dy), !conv.shape.transposed,
          conv.num_groups_to_merge, device};
}

template <class T, ImageLayout layout, class Gradient>
WeightConvCall<T, layout, Gradient> call_of(const ConvBackwardWeight<T, layout, Gradient>& conv,
                                            const Device& device) {
  return {geometry_of(conv.shape, layout, conv.x, conv.dw, conv.dy), conv.num_groups_to_merge,
          conv.splits, device};
}

template <class Conv>
concept ConvForm = requires(const Conv& conv) { detail::call_of(conv, Device{}); };

template <class Call>
inline constexpr bool has_halo =
    sizeof(typename Call::Element) == 2 && Call::image_layout == ImageLayout::nhwgc;

struct ConvChoice {
  std::size_t index;             ///< In the call's table.
  std::optional<HaloCall> halo;  ///< If that is faster still.
};

/// A pinned merge factor asks for implicit GEMM.
template <class Call>
ConvChoice choose_conv(const Call& call, int pinned_merge, const Device& device) {
  ConvChoice choice{fastest(Call::configs, device,
                            [&](const Config& config) { return call.choose(config).clocks; })};
  if constexpr (has_halo<Call>) {
    if (pinned_merge != 0) return choice;
    choice.halo = call.halo();
    // Implicit GEMM's model knows nothing of memory, which is what bounds narrow groups.
    const double optimism = choice.halo->group_width() < 32 ? 2 : 1;
    if (choice.halo->clocks() >= optimism * call.choose(Call::configs[choice.index]).clocks)
      choice.halo.reset();
  }
  return choice;
}

/// Chooses the kernel if `pinned` is null.
template <class Conv>
Status plan_conv(const Conv& conv, const Config* pinned, ConvPlan& plan) {
  Device device{};
  COHORT_DETAIL_TRY(detail::check(conv));
  COHORT_DETAIL_TRY(current_device(device));
  const auto call = call_of(conv, device);
  if (pinned != nullptr) return call.plan(*pinned, plan);
  const ConvChoice choice = choose_conv(call, conv.num_groups_to_merge, device);
  if (!choice.halo) return call.plan(call.configs[choice.index], plan);
  plan = choice.halo->plan();
  return {};
}

template <Config config, class Call, class Epilogue>
Status run_conv(const Call& call, Workspace workspace, Stream stream, const Epilogue& epilogue) {
  if constexpr (is_enabled(config.target) &&
                has_kernel<typename Call::Element, Call::image_layout>(config)) {
    return call.template run<config>(workspace, stream, epilogue);
  } else {
    ConvPlan refused{};
    return call.plan(config, refused);
  }
}

}  // namespace cohort::detail
