#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/kernel/quant/dequantize.hpp"
#include "cohort/kernel/quant/groups.hpp"
#include "cohort/kernel/quant/regions.hpp"
#include "cohort/kernel/vendor.hpp"
#include "cohort/op/common/with_target.hpp"
#include "cohort/op/quant/plan.hpp"
#include "cohort/op/quant/problem.hpp"
#include "cohort/runtime/device.hpp"
#include "cohort/runtime/launch.hpp"

namespace cohort {
namespace detail {

template <Target target, class Codec, class In>
Status launch_groups(const QuantizeParams<In>& params, const QuantPlan& plan, Stream stream) {
  using enum QuantKernel;
  constexpr GroupConfig config = plain_config(target, Codec::format);
  if constexpr (target == Target::gfx1250 && sizeof(In) == 2) {
    if (plan.kernel == staged) {
      return launch<QuantizeStaged<In, Codec, config>>(params, plan.blocks, stream);
    }
  }
  using Plain = QuantizeGroups<In, Codec, target, config>;
  using General = QuantizeGroups<In, AnyCodec, target, general_config(target)>;
  const int threads = plan.grid.threads;
  return plan.kernel == plain
             ? launch<Plain>(params, plan.blocks, stream, plan.ballast_bytes, threads)
             : launch<General>(params, plan.blocks, stream, 0, threads);
}

template <class Codec, class In>
Status quantize(const QuantProblem<In>& problem, const QuantRecipe& recipe, void* q, void* scales,
                Stream stream) {
  COHORT_DETAIL_TRY(problem.check());
  COHORT_DETAIL_TRY(check_recipe(recipe, problem.format, problem.is_e8m0));
  Device device{};
  COHORT_DETAIL_TRY(current_device(device));
  if (problem.is_empty()) return {};

  const QuantShape shape = problem.shape();
  const QuantMemory memory = problem.memory(shape);
  COHORT_DETAIL_TRY(check_disjoint(
      {memory.codes, memory.scales},
      {memory.values, memory.counts, {"recipe.amax_bound", {recipe.amax_bound, sizeof(float)}}}));
  const QuantPlan plan = QuantPlanner(shape, static_cast<int>(problem.experts), sizeof(In),
                                      device.target, device.compute_units)
                             .quantize(problem.format, problem.is_gated || recipe.divide);
  const ScaleMap& map = shape.scales;
  const std::int64_t padded_together =
      map.layout() == ScaleLayout::aiter_mx_shuffled ? problem.experts : 1;
  const auto padding_rows = static_cast<int>((map.size(padded_together) / map.padded_cols()) -
                                             (padded_together * map.rows()));
  const QuantizeParams<In> params{
      .x = problem.values,
      .q = static_cast<std::uint8_t*>(q),
      .scales = scales,
      .shape = shape,
      .grid = plan.grid,
      .rule = make_rule(recipe, problem.format, problem.is_e8m0),
      .is_gated = problem.is_gated,
      .has_padding = padding_rows != 0 || map.cols() != map.padded_cols(),
      .first_padded_expert = static_cast<int>(padded_together - 1),
      .padding_rows = padding_rows};
  if (plan.kernel == QuantKernel::regions) {
    return launch<QuantizeRegions<In>>(params, plan.blocks, stream);
  }
  return with_target(device.target, [&](auto on) {
    return launch_groups<decltype(on)::value, Codec>(params, plan, stream);
  });
}

template <class Out>
Status dequantize(const QuantProblem<Out>& problem, Out* y, Stream stream) {
  COHORT_DETAIL_TRY(problem.check());
  Device device{};
  COHORT_DETAIL_TRY(current_device(device));
  if (problem.is_empty()) return {};

  const QuantShape shape = problem.shape();
  const QuantMemory memory = problem.memory(shape);
  COHORT_DETAIL_TRY(check_disjoint({memory.values}, {memory.codes, memory.scales, memory.counts}));
  const QuantPlan plan = QuantPlanner(shape, static_cast<int>(problem.experts), sizeof(Out),
                                      device.target, device.compute_units)
                             .dequantize();
  return launch<DequantizeKernel<Out>>(
      {.q = problem.codes,
       .scales = problem.scales.data,
       .y = y,
       .shape = shape,
       .grid = plan.grid,
       .scale_cols = FastDivisor(group_cols(shape.scales.grouping(), shape.cols)),
       .format = problem.format,
       .is_e8m0 = problem.is_e8m0},
      plan.blocks, stream);
}

}  // namespace detail

/// Checks the arguments and enqueues one kernel. It neither allocates nor synchronizes.
template <class In, class Code, class Scale>
Status run(const Quantize<In, Code, Scale>& args, Stream stream = {}) {
  static_assert(detail::are_quant_types<In, Code, Scale>());
  constexpr detail::CodeFormat format = detail::CodeFormatOf<Code>::value;
  using Codec = detail::FixedCodec<format, std::is_same_v<Scale, e8m0>>;
  if constexpr (detail::takes_scales(format, std::is_same_v<Scale, e8m0>)) {
    return detail::quantize<Codec>(detail::problem_of(args), args.recipe, args.q, args.scales.data,
                                   stream);
  } else {
    return detail::problem_of(args).check();
  }
}

template <class Out, class Code, class Scale>
Status run(const Dequantize<Out, Code, Scale>& args, Stream stream = {}) {
  static_assert(detail::are_quant_types<Out, Code, Scale>());
  return detail::dequantize(detail::problem_of(args), args.y, stream);
}

}  // namespace cohort
