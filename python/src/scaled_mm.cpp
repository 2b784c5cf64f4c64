// cohort::scaled_grouped_mm: the ragged and masked forms with quantized operands.
#include "autograd.hpp"
#include "cohort/core/padded_depth.hpp"
#include "quantized.hpp"

namespace cohort::pytorch {
namespace {

/// b's scales and zero points are given as b is, with the depth before the columns.
Tensor depth_last(const Tensor& tensor, const Tensor& b) {
  return tensor.defined() && tensor.dim() == b.dim() ? tensor.mT() : tensor;
}

void check_scaled_operands(const Tensor& a, const Tensor& b, const Tensor& rows) {
  check_device(b, "b", a);
  check_indices(rows, "rows", 1, a);
  TORCH_CHECK_VALUE(a.dim() == 2 || a.dim() == 3, "a.shape = ", a.sym_sizes(),
                    ": must have 2 or 3 axes");
  TORCH_CHECK_VALUE(b.dim() == 3 || (b.dim() == 2 && a.dim() == 2), "b.shape = ", b.sym_sizes(),
                    ": must have 3 axes, or 2 if a has");
  const c10::SymInt depth = value_sizes(a).back();
  TORCH_CHECK_VALUE(same_size(value_sizes(b.mT()).back(), depth), "b.shape = ", b.sym_sizes(),
                    ": must have a code in each column for each of a's ", depth,
                    " values in a row");
  if (b.dim() == 3) check_shape(rows, a.dim() == 3 ? "counts" : "offs", b.sym_size(0));
  if (a.dim() == 3) check_shape(rows, "counts", a.sym_size(0));
}

/// For two quantized operands, whose scales it may widen.
precompiled::Signature scaled_signature(QuantizedOperand& a, QuantizedOperand& b) {
  detail::Scaling scaling = detail::Scaling::mx;
  if (!a.is_mx() || !b.is_mx()) {
    a.use_float_scales();
    b.use_float_scales();
    scaling = a.has_scales_along_depth() || b.has_scales_along_depth() ? detail::Scaling::block
                                                                       : detail::Scaling::after_sum;
  }
  return {.in = a.code,
          .b = b.code,
          .out = Scalar::bf16,
          .scaling = scaling,
          .a_layout = Layout::row_major,
          .b_layout = Layout::column_major};
}

template <class Gemm>
Gemm with_operands(Gemm gemm, DeviceCall& call, const Tensor& a,
                   const std::optional<QuantizedOperand>& left, const QuantizedOperand& right) {
  gemm.a = packed_input(call, left ? left->codes : a);
  gemm.b = call.input(right.codes);
  gemm.n = right.rows;
  if (left) gemm.a_scales = left->scales_for(call);
  gemm.b_scales = right.scales_for(call);
  if constexpr (requires { gemm.k; }) {
    gemm.k = right.depth;
    gemm.max_rows = a.size(-2);
    gemm.b_zeros = packed_input<std::uint8_t>(call, right.zeros);
  }
  return gemm;
}

Tensor multiply_scaled(const Tensor& a, const Tensor& b, const Tensor& rows,
                       const OptionalTensor& given_a_scales, const OptionalTensor& given_b_scales,
                       const OptionalTensor& given_zeros, OptionalName a_layout,
                       OptionalName b_layout, std::int64_t expected_rows) {
  const Tensor a_scales = or_undefined(given_a_scales);
  const Tensor b_scales = or_undefined(given_b_scales);
  const Tensor b_zeros = or_undefined(given_zeros);
  check_scaled_operands(a, b, rows);
  check_device(a_scales, "a_scales", a);
  check_device(b_scales, "b_scales", a);
  check_device(b_zeros, "b_zeros", a);
  const bool is_weight_only = is_half(a.scalar_type());
  TORCH_CHECK_VALUE(is_weight_only || a.itemsize() == 1, "a.dtype = ", a.scalar_type(),
                    ": must be float16, bfloat16 or a type of codes");
  TORCH_CHECK_VALUE(!is_weight_only || !a_scales.defined(),
                    "a_scales = a tensor: a 16-bit a takes none");
  const bool is_masked = a.dim() == 3;
  c10::SymDimVector sizes{a.sym_size(-2), b.sym_size(-1)};
  if (a.dim() == b.dim()) sizes.insert(sizes.begin(), rows.sym_size(0));
  Tensor e =
      at::empty_symint(sizes, a.options().dtype(is_weight_only ? a.scalar_type() : at::kBFloat16));
  if (e.is_meta() || e.numel() == 0) return e;

  const std::int64_t groups = rows.size(0);
  QuantizedOperand right(b.mT(), depth_last(b_scales, b), depth_last(b_zeros, b), b_layout, "b_");
  std::optional<QuantizedOperand> left;
  if (!is_weight_only) left.emplace(a, a_scales, Tensor(), a_layout, "a_");
  precompiled::Signature signature =
      left ? scaled_signature(*left, right)
           : weight_only_signature(right, a.scalar_type(), "b_scales");
  // cohort reads one such scale for each group.
  if (left && !is_masked && left->grouping == Grouping::per_matrix)
    left->scales = left->scales.repeat(groups);
  signature.op = is_masked      ? precompiled::Operator::masked
                 : b.dim() == 3 ? precompiled::Operator::ragged_m
                                : precompiled::Operator::ragged_k;
  TORCH_CHECK_VALUE(!precompiled::configs(signature).empty(), "b.dtype = ", b.scalar_type(),
                    ": with a.dtype = ", a.scalar_type(), " and these scales, must be a pair that ",
                    "the manual lists for this form");

  DeviceCall call(e);
  const auto* counts = packed_input<std::int32_t>(call, rows);
  const auto run = [&](const auto& gemm) {
    launch(call, signature, with_operands(gemm, call, a, left, right));
  };
  if (is_masked) {
    run(MaskedGemm<void>{.e = call.updated(e.zero_()),
                         .row_counts = counts,
                         .groups = groups,
                         .expected_rows = expected_rows});
  } else if (b.dim() == 3) {
    run(GroupedGemm<void>{.e = call.output(e),
                          .row_ends = counts,
                          .groups = groups,
                          .zero_unused_rows = true,
                          .expected_rows = expected_rows});
  } else {
    // The most tokens that have this padded depth.
    const std::int64_t tokens = right.depth - padded_depth(0, groups) + detail::block_rows - 1;
    TORCH_CHECK_VALUE(tokens >= 0 && padded_depth(tokens, groups) == right.depth,
                      "a.shape = ", a.sizes(),
                      ": must have the depth that quantize_transposed gives");
    run(RaggedKGemm<void>{.e = call.output(e),
                          .depth_ends = counts,
                          .groups = groups,
                          .m = a.size(0),
                          .max_depth = tokens});
  }
  return e;
}

/// Only a 16-bit a has derivatives.
ArgumentSet differentiable_operands(Arguments arguments) {
  return is_half(arguments[0].toTensor().scalar_type()) ? 1 : 0;
}

void scaled_gradients(Arguments arguments, const Tensor& de, ArgumentSet wanted,
                      std::vector<Tensor>& gradients) {
  static const Operator grouped_mm("cohort::grouped_mm");
  static const Operator masked_grouped_mm("cohort::masked_grouped_mm");
  refuse_quantized_gradients(wanted, differentiable_operands(arguments));
  const Tensor& b = arguments[1].toTensor();
  const Tensor weights =
      dequantized(b.mT(), depth_last(tensor_of(arguments[4]), b),
                  depth_last(tensor_of(arguments[5]), b), de.scalar_type(), arguments[7]);
  gradients[0] = de.dim() == 3 ? masked_grouped_mm({de, weights, arguments[2], arguments[8]})
                               : grouped_mm({de, weights, arguments[2]});
}

Tensor scaled_tangent(const c10::OperatorHandle& op, Arguments arguments, std::size_t place,
                      const Tensor& tangent) {
  refuse_quantized_gradients(ArgumentSet().set(place), differentiable_operands(arguments));
  return substitute_tangent(op, arguments, place, tangent);
}

constexpr Derivatives of_scaled_grouped_mm{scaled_gradients, scaled_tangent};

/// int4's scales have the activations' type.
void scaled_autocast(const c10::OperatorHandle& op, Stack* stack) {
  const bool is_4bit = arguments_of(op, *stack)[1].toTensor().scalar_type() == at::kByte;
  (is_4bit ? with_autocast<0, 4> : with_autocast<0>)(op, stack);
}

bool multiplies_fnuz() { return is_native_fp8(Scalar::fp8_fnuz); }

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  define<multiply_scaled>(
      library, "scaled_grouped_mm",
      "(Tensor a, Tensor b, Tensor rows, Tensor? a_scales=None, Tensor? b_scales=None, "
      "Tensor? b_zeros=None, str? a_scale_layout=None, str? b_scale_layout=None, "
      "int expected_rows=0) -> Tensor");
  register_derivatives<of_scaled_grouped_mm>(library, "scaled_grouped_mm");
  register_autocast<scaled_autocast>(library, "scaled_grouped_mm");
  library.def("multiplies_fnuz() -> bool", multiplies_fnuz);
}

}  // namespace cohort::pytorch
