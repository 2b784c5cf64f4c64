// From a caller's arguments to the direction's planner, and on to a configuration.
#pragma once

#include <cstddef>
#include <iterator>
#include <optional>

#include "cohort/op/common/ask_tuning.hpp"
#include "cohort/op/common/unmatched.hpp"
#include "cohort/op/conv/algorithm/implicit_data.hpp"
#include "cohort/op/conv/algorithm/implicit_weight.hpp"
#include "cohort/op/conv/overlap.hpp"
#include "cohort/op/conv/tuning_key.hpp"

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

template <class Conv, class Epilogue>
constexpr bool is_conv_epilogue() {
  static_assert(
      std::is_same_v<Epilogue, PassThrough> || !requires { &Conv::dw; },
      "ConvBackwardWeight takes no epilogue");
  return is_epilogue<Epilogue, ConvPosition>();
}

template <class Call>
inline constexpr bool has_halo =
    sizeof(typename Call::Element) == 2 && Call::image_layout == ImageLayout::nhwgc;

struct ConvChoice {
  std::size_t index = 0;  ///< In the call's table.
  int merge = 1;
  std::optional<HaloCall> halo;  ///< Takes the place of both.
};

/// Sets `choice`, and says whether the call can run it.
template <class Call>
bool accept_tuned(const Call& call, bool allows_halo, const TunedChoice& tuned,
                  ConvChoice& choice) {
  choice.halo.reset();
  if (tuned.is_halo) {
    const HaloTile tile{tuned.halo_waves, tuned.halo_extents, tuned.halo_stages, tuned.halo_loader};
    return has_halo<Call> && allows_halo && choice.halo.emplace(call.halo(&tile)).clocks() != unfit;
  }
  choice.index = index_in(Call::configs, tuned);
  choice.merge = tuned.merge;
  ConvPlan plan{};
  return choice.index < std::size(Call::configs) && call.merges().allow(tuned.merge) &&
         call.plan(Call::configs[choice.index], tuned.merge, plan);
}

template <class Conv, class Call>
ConvChoice choose_conv(const Conv& conv, const Call& call, const Device& device) {
  // A pinned merge factor asks for implicit GEMM.
  const bool allows_halo = has_halo<Call> && conv.num_groups_to_merge == 0;
  ConvChoice choice;
  const auto accept = [&](const TunedChoice& tuned) {
    return accept_tuned(call, allows_halo, tuned, choice);
  };
  if (ask_tuning(device, [&] { return tuning_key(conv); }, accept)) return choice;

  const auto halo_beats = [&](double implicit_clocks) {
    if (!choice.halo) return false;
    // Implicit GEMM's model flatters it, and most where groups are narrow.
    const double optimism = choice.halo->group_width() < 32 ? 2 : 1.2;
    return choice.halo->clocks() < optimism * implicit_clocks;
  };
  choice.halo.reset();
  if (allows_halo) {
    const HaloCall& halo = choice.halo.emplace(call.halo(nullptr));
    // That model leaves out memory. Testing this bound first also spares most of its cost.
    if (halo.clocks() != unfit && halo_beats(halo.memory_clocks())) return choice;
  }
  MergeChoice merges[std::size(Call::configs)];
  choice.index = fastest(Call::configs, device, [&](std::size_t index) {
    merges[index] = call.choose(Call::configs[index]);
    return merges[index].clocks;
  });
  choice.merge = merges[choice.index].merge;
  if (!halo_beats(merges[choice.index].clocks)) choice.halo.reset();
  return choice;
}

/// Chooses the kernel if `pinned` is null.
template <class Conv>
Status plan_conv(const Conv& conv, const Config* pinned, ConvPlan& plan) {
  Device device{};
  COHORT_DETAIL_TRY(detail::check(conv));
  COHORT_DETAIL_TRY(current_device(device));
  const auto call = call_of(conv, device);
  if (pinned != nullptr) return call.plan(*pinned, call.choose(*pinned).merge, plan);
  const ConvChoice choice = choose_conv(conv, call, device);
  if (!choice.halo) return call.plan(call.configs[choice.index], choice.merge, plan);
  plan = choice.halo->plan();
  return {};
}

template <Config config, class Conv, class Call, class Epilogue>
Status run_conv(const Conv& conv, const Call& call, int merge, Workspace workspace, Stream stream,
                const Epilogue& epilogue) {
  const Config chosen = config;
  ConvPlan plan{};
  COHORT_DETAIL_TRY(call.plan(chosen, merge, plan));
  COHORT_DETAIL_TRY(check_overlap(conv, workspace, plan.workspace_bytes, epilogue));
  // What has no kernel has been refused by now.
  if constexpr (is_enabled(config.target) &&
                has_kernel<typename Call::Element, Call::image_layout>(config)) {
    return call.template run<config>(merge, workspace, stream, epilogue);
  } else {
    return {};
  }
}

}  // namespace cohort::detail
