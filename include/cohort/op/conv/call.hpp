// From a caller's arguments to an algorithm.
#pragma once

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <type_traits>

#include "cohort/epilogue/conv_float_result.hpp"
#include "cohort/op/conv/algorithm/banded.hpp"
#include "cohort/op/conv/algorithm/depthwise.hpp"
#include "cohort/op/conv/algorithm/direct.hpp"
#include "cohort/op/conv/algorithm/halo.hpp"
#include "cohort/op/conv/algorithm/implicit_gemm.hpp"
#include "cohort/op/conv/algorithm/planar.hpp"
#include "cohort/op/conv/algorithm/pointwise.hpp"
#include "cohort/op/conv/algorithm/restaged.hpp"
#include "cohort/op/conv/algorithm/stem.hpp"
#include "cohort/op/conv/algorithm/window.hpp"
#include "cohort/op/conv/geometry.hpp"
#include "cohort/op/conv/overlap.hpp"
#include "cohort/op/conv/reused_plan.hpp"
#include "cohort/op/conv/tuning_key.hpp"

namespace cohort::detail {

template <class T, ImageLayout layout, class Gradient = void>
struct ConvKind {
  static_assert(Real<T>, "a convolution takes cohort::f16, cohort::bf16 or float");

  /// Pinning a Config asks for this one.
  using Tiled = ImplicitGemm<T, layout, Gradient>;
  /// In the order in which they are weighed. The last takes everything, and wins a tie.
  using Algorithms =
      std::tuple<HaloAlgorithm<T, layout, Gradient>, BandedAlgorithm<T, layout, Gradient>,
                 WindowAlgorithm<T, layout, Gradient>, DepthwiseAlgorithm<T, layout, Gradient>,
                 DirectAlgorithm<T, layout, Gradient>, PlanarAlgorithm<T, layout, Gradient>,
                 PointwiseAlgorithm<T, layout, Gradient>, StemAlgorithm<T, layout, Gradient>,
                 RestagedAlgorithm<T, layout, Gradient>, Tiled>;
  /// Tells apart the kinds that choose differently.
  static constexpr int number =
      (((static_cast<int>(layout) * 8) + sizeof(T)) * 8) + sizeof(WeightOf<T, Gradient>);

  /// The functor as the algorithms take it.
  template <class Epilogue>
  static Epilogue functor(const Epilogue& epilogue) {
    return epilogue;
  }
};

/// Only implicit GEMM writes fp32 results from 16-bit operands.
template <class T, ImageLayout layout>
struct FloatResultKind : ConvKind<T, layout> {
  using Algorithms =
      std::tuple<RestagedAlgorithm<T, layout, void>, typename ConvKind<T, layout>::Tiled>;
  static constexpr int number = -ConvKind<T, layout>::number;

  template <class Epilogue>
  static WithFloatResult<Epilogue> functor(const Epilogue& epilogue) {
    return {epilogue};
  }
};

/// A ConvKind, and `call(conv, device)` for checked arguments.
template <class Conv>
struct ConvFormOf;

template <class Conv>
concept ConvForm = requires { typename ConvFormOf<Conv>::Algorithms; };

constexpr ConvDirection data_direction(bool writes_input) {
  return writes_input ? ConvDirection::backward_data : ConvDirection::forward;
}

template <class T, ImageLayout layout, class Result>
struct ConvFormOf<ConvForward<T, layout, Result>>
    : std::conditional_t<std::is_same_v<Result, T>, ConvKind<T, layout>,
                         FloatResultKind<T, layout>> {
  static_assert(std::is_same_v<Result, T> || std::is_same_v<Result, float>,
                "y has the type of x, or is float");

  static ConvCall call(const ConvForward<T, layout, Result>& conv, const Device& device) {
    return {geometry_of(conv.shape, layout, conv.x, conv.w, conv.y),
            data_direction(conv.shape.transposed),
            conv.num_groups_to_merge,
            0,
            device,
            conv.allow_tf32,
            conv.reuses_packed_weights,
            !std::is_same_v<Result, T>};
  }
};

template <class T, ImageLayout layout>
struct ConvFormOf<ConvBackwardData<T, layout>> : ConvKind<T, layout> {
  static ConvCall call(const ConvBackwardData<T, layout>& conv, const Device& device) {
    return {geometry_of(conv.shape, layout, conv.dx, conv.w, conv.dy),
            data_direction(!conv.shape.transposed),
            conv.num_groups_to_merge,
            0,
            device,
            conv.allow_tf32,
            conv.reuses_packed_weights};
  }
};

template <class T, ImageLayout layout, class Gradient>
struct ConvFormOf<ConvBackwardWeight<T, layout, Gradient>> : ConvKind<T, layout, Gradient> {
  static ConvCall call(const ConvBackwardWeight<T, layout, Gradient>& conv, const Device& device) {
    return {geometry_of(conv.shape, layout, conv.x, conv.dw, conv.dy),
            ConvDirection::backward_weight,
            conv.num_groups_to_merge,
            conv.splits,
            device,
            conv.allow_tf32};
  }
};

/// The table has widths that only convolution's kernels take.
template <Config config>
constexpr bool is_buildable_for_conv() {
  if constexpr (std::ranges::count(conv_configs, config) != 0) {
    return true;
  } else {
    return is_buildable<config>();
  }
}

template <class Conv, class Epilogue>
constexpr bool is_conv_epilogue() {
  static_assert(
      std::is_same_v<Epilogue, PassThrough> || !requires { &Conv::dw; },
      "ConvBackwardWeight takes no epilogue");
  return is_epilogue<Epilogue, ConvPosition>();
}

template <class Conv>
Status checked_call(const Conv& conv, ConvCall& call) {
  Device device{};
  COHORT_DETAIL_TRY(detail::check(conv));
  COHORT_DETAIL_TRY(current_device(device));
  call = ConvFormOf<Conv>::call(conv, device);
  if (call.reuses_packed_weights && conv.plan == nullptr)
    return invalid("reuses_packed_weights = true: needs the plan that they were packed for");
  return {};
}

/// Calls `action` with the algorithm that the tuning names, or else with the fastest.
template <class... Algorithms, class Conv, class Action>
Status with_best(std::type_identity<std::tuple<Algorithms...>> /*list*/, const Conv& conv,
                 const ConvCall& call, const Action& action) {
  std::tuple<Algorithms...> all{Algorithms(call)...};
  const void* chosen = nullptr;
  const auto adopt = [&](const TunedChoice& tuned) {
    const auto offer = [&](auto& algorithm) {
      chosen = &algorithm;
      return algorithm.supports() && algorithm.adopt(tuned);
    };
    return (offer(std::get<Algorithms>(all)) || ...);
  };
  if (!ask_tuning(call.device, [&] { return tuning_key(conv); }, adopt)) {
    double least = unfit;
    bool has_ended = false;
    const auto weigh = [&](auto& algorithm) {
      // Not all estimates count memory, so one below the memory bound ends the search for those.
      const bool is_halved = requires { algorithm.has_halved_estimate; };
      if (has_ended || (!is_halved && least < call.memory_clocks()) || !algorithm.supports())
        return;
      if constexpr (requires { algorithm.ends_search(); }) has_ended = algorithm.ends_search();
      if (const double clocks = algorithm.estimate(); clocks <= least) {
        least = clocks;
        chosen = &algorithm;
      }
    };
    (weigh(std::get<Algorithms>(all)), ...);
  }
  Status status;
  const auto act = [&](const auto& algorithm) {
    if (chosen == &algorithm) status = action(algorithm);
  };
  (act(std::get<Algorithms>(all)), ...);
  return status;
}

/// Calls `action` with the algorithm that a plan names.
template <std::size_t index = 0, class... Algorithms, class Action>
Status with_planned(std::type_identity<std::tuple<Algorithms...>> list, const ConvCall& call,
                    const ConvChoice& choice, const Action& action) {
  if constexpr (index + 1 < sizeof...(Algorithms)) {
    if (choice.algorithm != index) return with_planned<index + 1>(list, call, choice, action);
  }
  std::tuple_element_t<index, std::tuple<Algorithms...>> algorithm(call);
  resume_choice(algorithm, choice);
  return action(algorithm);
}

/// Calls `action` with the algorithm that is to run a checked call.
template <class Conv, class Action>
Status with_algorithm(const Conv& conv, const ConvCall& call, const Action& action) {
  constexpr std::type_identity<typename ConvFormOf<Conv>::Algorithms> list;
  if (conv.plan == nullptr) return with_best(list, conv, call, action);
  if (conv.plan->choice.problem != fingerprint(call, ConvFormOf<Conv>::number)) {
    return invalid(
        "plan = one for another problem: must come from an unpinned plan() on a device like this, "
        "with the same arguments but for addresses, which must be equal modulo 16");
  }
  return with_planned(list, call, conv.plan->choice, action);
}

template <class Algorithm, class... Algorithms>
constexpr int place_in(std::type_identity<std::tuple<Algorithms...>> /*list*/) {
  int place = 0;
  static_cast<void>(((std::is_same_v<Algorithm, Algorithms> || (++place, false)) || ...));
  return place;
}

template <class Conv>
Status plan_conv(const Conv& conv, ConvPlan& plan) {
  using Form = ConvFormOf<Conv>;
  ConvCall call{};
  COHORT_DETAIL_TRY(checked_call(conv, call));
  return with_algorithm(conv, call, [&]<class Algorithm>(const Algorithm& algorithm) -> Status {
    COHORT_DETAIL_TRY(algorithm.plan(plan));
    plan.choice = {fingerprint(call, Form::number),
                   place_in<Algorithm>(std::type_identity<typename Form::Algorithms>{})};
    keep_choice(algorithm, plan.choice);
    return {};
  });
}

template <class Conv, class Action>
Status with_pinned(const Conv& conv, Config config, const Action& action) {
  ConvCall call{};
  COHORT_DETAIL_TRY(checked_call(conv, call));
  if (conv.plan != nullptr) return invalid("plan = not null: a pinned call takes none");
  typename ConvFormOf<Conv>::Tiled algorithm(call);
  algorithm.pin(config);
  return action(algorithm);
}

/// What is left to refuse once the algorithm is known.
template <class Conv, class Algorithm, class Epilogue>
Status check_launch(const Conv& conv, const Algorithm& algorithm, Workspace workspace,
                    const Epilogue& epilogue) {
  ConvPlan plan{};
  COHORT_DETAIL_TRY(algorithm.plan(plan));
  return check_overlap(conv, workspace, plan.workspace_bytes, epilogue);
}

}  // namespace cohort::detail
