// Enqueues a restaged convolution: the copies, a channels-last algorithm, and the way back.
#pragma once

#include <cstddef>
#include <type_traits>

#include "cohort/op/conv/algorithm/depthwise.hpp"
#include "cohort/op/conv/algorithm/halo.hpp"
#include "cohort/op/conv/algorithm/implicit_gemm.hpp"
#include "cohort/op/conv/algorithm/restaged/copies.hpp"

namespace cohort::detail {

struct RestagedPlan {
  Restaging restaging;
  Inner algorithm = Inner::implicit_gemm;
  ConvPlan inner{};

  struct Pieces {
    WorkspaceLayout layout;
    std::size_t input = 0;
    std::size_t output = 0;
    std::size_t filter = 0;
    std::size_t inner = 0;
  };

  [[nodiscard]] Pieces pieces(std::size_t weight_bytes) const {
    const ConvGeometry& conv = restaging.call.conv;
    Pieces all;
    const auto reserve = [&](bool is_copied, double values, std::size_t bytes) {
      return all.layout.reserve(is_copied ? static_cast<std::size_t>(values) * bytes : 0);
    };
    all.input = reserve(restaging.copies_input, conv.values(conv.input), restaging.element_bytes);
    all.output =
        reserve(restaging.copies_output, conv.values(conv.output), restaging.element_bytes);
    all.filter = reserve(restaging.copies_filter, conv.weights(), weight_bytes);
    all.inner = all.layout.reserve(inner.workspace_bytes);
    return all;
  }
};

template <class T, class Gradient>
using WeightOf = std::conditional_t<std::is_void_v<Gradient>, T, Gradient>;

/// The caller's layout is no template argument, so that the instance library compiles this once.
template <class T, class Gradient, class ForOthers, class ForTiled>
Status launch_restaged(const ConvGeometry& given, const RestagedPlan& plan, Workspace workspace,
                       Stream stream, [[maybe_unused]] const ForOthers& for_others,
                       const ForTiled& for_tiled) {
  const Restaging& restaging = plan.restaging;
  const RestagedPlan::Pieces pieces = plan.pieces(sizeof(WeightOf<T, Gradient>));
  COHORT_DETAIL_TRY(pieces.layout.check(workspace));
  const auto at = [&](std::size_t offset) { return WorkspaceLayout::at<void>(workspace, offset); };
  ConvCall call = restaging.call;
  if (restaging.copies_input) call.conv.input.data = at(pieces.input);
  if (restaging.copies_output) call.conv.output.data = at(pieces.output);
  if (restaging.copies_filter) call.conv.filter = at(pieces.filter);

  const Copies copies(given, call.conv, stream, restaging.fold);
  const bool writes_input = call.direction == ConvDirection::backward_data;
  if (restaging.copies_input && !writes_input)
    COHORT_DETAIL_TRY((copies.move_image<T, true>(&ConvGeometry::input)));
  if (restaging.copies_output && call.direction != ConvDirection::forward)
    COHORT_DETAIL_TRY((copies.move_image<T, true>(&ConvGeometry::output)));
  if constexpr (std::is_void_v<Gradient>) {
    if (restaging.copies_filter && !call.reuses_packed_weights)
      COHORT_DETAIL_TRY((copies.move_filter<T, true>()));
  }

  // The copies are as aligned as the null pointers of the plan, so the choices repeat.
  const Workspace inner{at(pieces.inner), plan.inner.workspace_bytes};
  if (plan.algorithm == Inner::implicit_gemm) {
    ImplicitGemm<T, ImageLayout::nhwgc, Gradient> tiled(call);
    tiled.pin(plan.inner.config);
    COHORT_DETAIL_TRY(tiled.template launch<false>(inner, stream, for_tiled));
  } else if constexpr (sizeof(T) == 2 && !has_float_result<ForOthers>) {
    if (plan.algorithm == Inner::halo) {
      HaloAlgorithm<T, ImageLayout::nhwgc, Gradient> halo(call);
      halo.estimate();
      COHORT_DETAIL_TRY(halo.launch_placed(inner, stream, for_others));
    } else {
      const DepthwiseAlgorithm<T, ImageLayout::nhwgc, Gradient> depthwise(call);
      COHORT_DETAIL_TRY(depthwise.launch(inner, stream, for_others));
    }
  }

  if constexpr (std::is_void_v<Gradient>) {
    if (!(writes_input ? restaging.copies_input : restaging.copies_output)) return {};
    return copies.move_image<T, false>(writes_input ? &ConvGeometry::input : &ConvGeometry::output);
  } else {
    return restaging.copies_filter ? copies.move_filter<Gradient, false>() : Status{};
  }
}

}  // namespace cohort::detail
