// cohort::quantize and cohort::dequantize, and cohort::fake_quantize for training through both.
#include <ATen/ops/empty.h>

#include <string_view>
#include <tuple>

#include "operator.hpp"
#include "quant/problem.hpp"

namespace cohort::pytorch {
namespace {

support::ElementType value_type(at::ScalarType type, const char* name) {
  if (type == at::kHalf) return support::ElementType::f16;
  if (type == at::kBFloat16) return support::ElementType::bf16;
  TORCH_CHECK_VALUE(type == at::kFloat, name, " = ", type,
                    ": must be float16, bfloat16 or float32");
  return support::ElementType::f32;
}

quant::CodeType code_type(at::ScalarType type, const char* name) {
  if (type == at::kFloat8_e4m3fn) return quant::CodeType::fp8;
  if (type == at::kFloat8_e5m2) return quant::CodeType::bf8;
  if (type == at::kFloat8_e4m3fnuz) return quant::CodeType::fp8_fnuz;
  if (type == at::kFloat8_e5m2fnuz) return quant::CodeType::bf8_fnuz;
  if (type == at::kFloat4_e2m1fn_x2) return quant::CodeType::fp4;
  TORCH_CHECK_VALUE(type == at::kChar, name, " = ", type,
                    ": must be an e4m3 or e5m2 type, float4_e2m1fn_x2 or int8");
  return quant::CodeType::int8;
}

quant::ScaleKind scale_kind(at::ScalarType type, const char* name) {
  TORCH_CHECK_VALUE(type == at::kFloat || type == at::kFloat8_e8m0fnu, name, " = ", type,
                    ": must be float32 or float8_e8m0fnu");
  return type == at::kFloat ? quant::ScaleKind::fp32 : quant::ScaleKind::e8m0;
}

Grouping grouping_named(std::string_view name) {
  if (name == "per_32") return Grouping::per_32;
  if (name == "per_64") return Grouping::per_64;
  if (name == "per_128") return Grouping::per_128;
  if (name == "per_row") return Grouping::per_row;
  TORCH_CHECK_VALUE(name == "per_block", "grouping = ", name,
                    ": must be per_32, per_64, per_128, per_row or per_block");
  return Grouping::per_block;
}

void check_axes(const Tensor& tensor, const char* name, Grouping grouping) {
  const int least = grouping == Grouping::per_block ? 2 : 1;
  TORCH_CHECK_VALUE(tensor.dim() >= least, name, ".shape = ", tensor.sym_sizes(),
                    ": this grouping needs ", least, " or more axes");
}

/// For values of these sizes.
c10::SymDimVector scale_sizes(c10::SymIntArrayRef values, Grouping grouping) {
  c10::SymDimVector sizes(values.begin(), values.end());
  const auto divide = [](c10::SymInt& size, int group) { size = (size + (group - 1)) / group; };
  if (grouping == Grouping::per_row) {
    sizes.back() = sizes.back().min(1);
  } else {
    divide(sizes.back(), grouping == Grouping::per_32   ? 32
                         : grouping == Grouping::per_64 ? 64
                                                        : 128);
  }
  if (grouping == Grouping::per_block) divide(sizes[sizes.size() - 2], 128);
  return sizes;
}

/// Only blocks care where one matrix of a stack ends. `values` is not empty.
void set_sizes(quant::Problem& problem, const Tensor& values) {
  problem.cols = values.size(-1);
  const std::int64_t all_rows = values.numel() / problem.cols;
  problem.rows = problem.grouping == Grouping::per_block ? values.size(-2) : all_rows;
  problem.experts = all_rows / problem.rows;
}

std::tuple<Tensor, Tensor> quantize(const Tensor& x, at::ScalarType dtype,
                                    std::string_view grouping,
                                    std::optional<at::ScalarType> scale_dtype) {
  const bool is_fp4 = dtype == at::kFloat4_e2m1fn_x2;
  const at::ScalarType scale_type = scale_dtype.value_or(is_fp4 ? at::kFloat8_e8m0fnu : at::kFloat);
  quant::Problem problem{.type = value_type(x.scalar_type(), "x.dtype"),
                         .code = code_type(dtype, "dtype"),
                         .scale = scale_kind(scale_type, "scale_dtype"),
                         .grouping = grouping_named(grouping)};
  check_axes(x, "x", problem.grouping);
  c10::SymDimVector code_sizes(x.sym_sizes().begin(), x.sym_sizes().end());
  if (is_fp4) {
    // The codes' shape could not tell an odd row from the next even one.
    TORCH_CHECK_VALUE(code_sizes.back() % 2 == 0, "x.shape = ", x.sym_sizes(),
                      ": the last axis must be even for fp4");
    code_sizes.back() /= 2;
  }
  Tensor q = at::empty_symint(code_sizes, x.options().dtype(dtype));
  Tensor scales =
      at::empty_symint(scale_sizes(x.sym_sizes(), problem.grouping), x.options().dtype(scale_type));
  if (q.is_meta() || q.numel() == 0) return {q, scales};

  set_sizes(problem, x);
  const Tensor values = x.contiguous();
  DeviceCall call(q);
  const quant::Pointers pointers{.values = const_cast<void*>(call.input(values)),
                                 .q = call.output(q),
                                 .scales = call.output(scales)};
  require(quant::quantize(problem, pointers, call.stream()));
  call.finish();
  return {q, scales};
}

Tensor dequantize(const Tensor& q, const Tensor& scales, at::ScalarType dtype,
                  std::string_view grouping) {
  quant::Problem problem{.type = value_type(dtype, "dtype"),
                         .code = code_type(q.scalar_type(), "q.dtype"),
                         .scale = scale_kind(scales.scalar_type(), "scales.dtype"),
                         .grouping = grouping_named(grouping)};
  check_device(scales, "scales", q);
  check_axes(q, "q", problem.grouping);
  c10::SymDimVector sizes(q.sym_sizes().begin(), q.sym_sizes().end());
  if (problem.code == quant::CodeType::fp4) sizes.back() *= 2;
  const c10::SymDimVector expected = scale_sizes(sizes, problem.grouping);
  TORCH_CHECK_VALUE(scales.sym_sizes().equals(expected), "scales.shape = ", scales.sym_sizes(),
                    ": must be ", c10::SymIntArrayRef(expected), " for ", grouping);
  Tensor y = at::empty_symint(sizes, q.options().dtype(dtype));
  if (y.is_meta() || y.numel() == 0) return y;

  set_sizes(problem, y);
  // PyTorch cannot copy every narrow type.
  const auto packed = [](const Tensor& tensor) {
    if (tensor.is_contiguous() || tensor.itemsize() != 1) return tensor.contiguous();
    return tensor.view(at::kByte).contiguous();
  };
  const Tensor codes = packed(q);
  const Tensor packed_scales = packed(scales);
  DeviceCall call(y);
  const quant::Pointers pointers{.values = call.output(y),
                                 .q = const_cast<void*>(call.input(codes)),
                                 .scales = const_cast<void*>(call.input(packed_scales))};
  require(quant::dequantize(problem, pointers, call.stream()));
  call.finish();
  return y;
}

Tensor round_trip(const Tensor& x, at::ScalarType dtype, std::string_view grouping,
                  std::optional<at::ScalarType> scale_dtype) {
  const auto [q, scales] = quantize(x, dtype, grouping, scale_dtype);
  return dequantize(q, scales, x.scalar_type(), grouping);
}

/// The straight-through estimator: rounding counts as the identity.
struct FakeQuantize : torch::autograd::Function<FakeQuantize> {
  static Tensor forward(AutogradContext* /*context*/, const Tensor& x, at::ScalarType dtype,
                        std::string_view grouping, std::optional<at::ScalarType> scale_dtype) {
    static const auto handle = find_operator<decltype(round_trip)>("cohort::fake_quantize");
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return handle.call(x, dtype, grouping, scale_dtype);
  }

  static variable_list backward(AutogradContext* /*context*/, const variable_list& gradients) {
    return {gradients[0], Tensor(), Tensor(), Tensor()};
  }
};

Tensor with_autograd(const Tensor& x, at::ScalarType dtype, std::string_view grouping,
                     std::optional<at::ScalarType> scale_dtype) {
  return FakeQuantize::apply(x, dtype, grouping, scale_dtype);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  for (const char* schema :
       {"quantize(Tensor x, ScalarType dtype, str grouping='per_128', "
        "ScalarType? scale_dtype=None) -> (Tensor, Tensor)",
        "dequantize(Tensor q, Tensor scales, ScalarType dtype, str grouping='per_128') -> Tensor",
        "fake_quantize(Tensor x, ScalarType dtype, str grouping='per_128', "
        "ScalarType? scale_dtype=None) -> Tensor"}) {
    library.def(schema, {at::Tag::pt2_compliant_tag});
  }
  register_kernel(library, "quantize", TORCH_FN(quantize));
  // Codes and scales never require a gradient, as after a cast to an integer type.
  library.impl("quantize",
               torch::dispatch(c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough()));
  register_kernel(library, "dequantize", TORCH_FN(dequantize));
  refuse_gradient(library, "dequantize");
  register_kernel(library, "fake_quantize", TORCH_FN(round_trip));
  library.impl("fake_quantize",
               torch::dispatch(c10::DispatchKey::Autograd, TORCH_FN(with_autograd)));
}

}  // namespace cohort::pytorch
