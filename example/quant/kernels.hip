// The one source file that compiles the quantization kernels.
#include "cohort/quantize.hpp"
#include "quant/problem.hpp"

namespace cohort::quant {
namespace {

/// Calls `call` with null pointers to the problem's value, code and scale types.
template <class Call>
Status with_types(const Problem& problem, Call call) {
  const auto with_scale = [&](auto* value, auto* code) {
    return problem.scale == ScaleKind::fp32 ? call(value, code, static_cast<float*>(nullptr))
                                            : call(value, code, static_cast<e8m0*>(nullptr));
  };
  const auto with_code = [&](auto* value) {
    switch (problem.code) {
      case CodeType::fp8:
        return with_scale(value, static_cast<fp8_e4m3*>(nullptr));
      case CodeType::bf8:
        return with_scale(value, static_cast<fp8_e5m2*>(nullptr));
      case CodeType::fp8_fnuz:
        return with_scale(value, static_cast<fp8_e4m3_fnuz*>(nullptr));
      case CodeType::bf8_fnuz:
        return with_scale(value, static_cast<fp8_e5m2_fnuz*>(nullptr));
      case CodeType::int8:
        return with_scale(value, static_cast<std::int8_t*>(nullptr));
      default:
        return with_scale(value, static_cast<fp4x2*>(nullptr));
    }
  };
  if (problem.type == support::ElementType::bf16) return with_code(static_cast<bf16*>(nullptr));
  if (problem.type == support::ElementType::f16) return with_code(static_cast<f16*>(nullptr));
  return with_code(static_cast<float*>(nullptr));
}

}  // namespace

Status quantize(const Problem& problem, const Pointers& pointers, void* stream) {
  QuantRecipe recipe = problem.recipe;
  recipe.amax_bound = pointers.amax_bound;
  return with_types(problem, [&]<class In, class Code, class Scale>(In*, Code*, Scale*) {
    const Quantize<In, Code, Scale> args{
        .x = static_cast<const In*>(pointers.values),
        .q = static_cast<Code*>(pointers.q),
        .scales = {static_cast<Scale*>(pointers.scales), problem.grouping, problem.layout},
        .rows = problem.rows,
        .cols = problem.cols,
        .experts = problem.experts,
        .x_stride = problem.x_stride,
        .q_stride = problem.q_stride,
        .live_rows = {pointers.live_counts, problem.live_factor},
        .recipe = recipe,
        .gated_silu = problem.gated_silu};
    return run(args, static_cast<Stream>(stream));
  });
}

Status dequantize(const Problem& problem, const Pointers& pointers, void* stream) {
  return with_types(problem, [&]<class Out, class Code, class Scale>(Out*, Code*, Scale*) {
    const Scales<Scale> scales{static_cast<Scale*>(pointers.scales), problem.grouping,
                               problem.layout};
    const Dequantize<Out, Code, Scale> args{
        .q = static_cast<const Code*>(pointers.q),
        .scales = scales,
        .y = static_cast<Out*>(pointers.values),
        .rows = problem.rows,
        .cols = problem.cols,
        .experts = problem.experts,
        .q_stride = problem.q_stride,
        .y_stride = problem.gated_silu ? problem.x_pitch() : problem.x_stride,
        .live_rows = {pointers.live_counts, problem.live_factor}};
    return run(args, static_cast<Stream>(stream));
  });
}

}  // namespace cohort::quant
