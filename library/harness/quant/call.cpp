#include "instances/call.hpp"

#include "quant/problem.hpp"

namespace cohort::quant {

using precompiled::Operator;
using precompiled::Scalar;
using support::ElementType;

// Scalar lists the real types, and then the codes, in the order of ElementType and CodeType.
Scalar scalar(ElementType type) {
  return type <= ElementType::f32
             ? static_cast<Scalar>(static_cast<int>(Scalar::f16) + static_cast<int>(type))
             : Scalar::none;
}

Scalar scalar(CodeType type) {
  return static_cast<Scalar>(static_cast<int>(Scalar::fp8) + static_cast<int>(type));
}

ElementType element_type(Scalar type) {
  return type <= Scalar::f32
             ? static_cast<ElementType>(static_cast<int>(type) - static_cast<int>(Scalar::f16))
             : ElementType::byte;
}

CodeType code_type(Scalar type) {
  return static_cast<CodeType>(static_cast<int>(type) - static_cast<int>(Scalar::fp8));
}

namespace {

Scalar scale_scalar(const Problem& problem) {
  return problem.scale == ScaleKind::fp32 ? Scalar::f32 : Scalar::e8m0;
}

}  // namespace

Status quantize(const Problem& problem, const Pointers& pointers, void* stream) {
  Quantize<void, void, void> args{.x = pointers.values,
                                  .q = pointers.q,
                                  .scales = {pointers.scales, problem.grouping, problem.layout},
                                  .rows = problem.rows,
                                  .cols = problem.cols,
                                  .experts = problem.experts,
                                  .x_stride = problem.x_stride,
                                  .q_stride = problem.q_stride,
                                  .live_rows = {pointers.live_counts, problem.live_factor},
                                  .recipe = problem.recipe,
                                  .gated_silu = problem.gated_silu};
  args.recipe.amax_bound = pointers.amax_bound;
  const precompiled::Signature signature{.op = Operator::quantize,
                                         .in = scalar(problem.type),
                                         .code = scalar(problem.code),
                                         .scale = scale_scalar(problem)};
  return precompiled::Call{signature, &args}.run({}, stream);
}

Status dequantize(const Problem& problem, const Pointers& pointers, void* stream) {
  const Dequantize<void, void, void> args{
      .q = pointers.q,
      .scales = {pointers.scales, problem.grouping, problem.layout},
      .y = pointers.values,
      .rows = problem.rows,
      .cols = problem.cols,
      .experts = problem.experts,
      .q_stride = problem.q_stride,
      .y_stride = problem.gated_silu ? problem.x_pitch() : problem.x_stride,
      .live_rows = {pointers.live_counts, problem.live_factor}};
  const precompiled::Signature signature{.op = Operator::dequantize,
                                         .out = scalar(problem.type),
                                         .code = scalar(problem.code),
                                         .scale = scale_scalar(problem)};
  return precompiled::Call{signature, &args}.run({}, stream);
}

}  // namespace cohort::quant
