#include "quantized.hpp"

#include "target.hpp"

namespace cohort::pytorch {

Grouping grouping_named(std::string_view name) {
  return named<Grouping>(name, "grouping", {"per_32", "per_64", "per_128", "per_row", "per_block"});
}

ScaleLayout layout_named(std::string_view name, const char* argument) {
  // The pitch of ScaleLayout::transposed lies on the device, where strides cannot follow it.
  constexpr ScaleLayout layouts[] = {ScaleLayout::row_major,      ScaleLayout::column_major,
                                     ScaleLayout::padded_columns, ScaleLayout::mx_shuffled,
                                     ScaleLayout::mx_n32k4,       ScaleLayout::aiter_mx_shuffled};
  return layouts[named<int>(name, argument,
                            {"row_major", "column_major", "padded_columns", "mx_shuffled",
                             "mx_n32k4", "aiter_mx_shuffled"})];
}

c10::SymDimVector scale_sizes(c10::SymIntArrayRef values, Grouping grouping) {
  c10::SymDimVector sizes(values.begin(), values.end());
  const auto divide = [](c10::SymInt& size, int group) { size = (size + (group - 1)) / group; };
  if (grouping == Grouping::per_row) {
    sizes.back() = sizes.back().min(1);
  } else {
    divide(sizes.back(), detail::group_cols(grouping, 0));
  }
  if (grouping == Grouping::per_block) divide(sizes[sizes.size() - 2], detail::block_rows);
  return sizes;
}

Scalar code_scalar(const Tensor& codes, const Tensor& scales, const char* name) {
  const at::ScalarType type = codes.scalar_type();
  if (type == at::kByte) {
    TORCH_CHECK_VALUE(scales.defined(), name, ".dtype = Byte: 4-bit codes need their scales");
    return scales.itemsize() == 1 ? Scalar::fp4 : Scalar::int4;
  }
  const Scalar code = scalar(type);
  TORCH_CHECK_VALUE(code >= Scalar::fp8 && code <= Scalar::fp4, name, ".dtype = ", type,
                    ": must be an e4m3 or e5m2 type, int8, float4_e2m1fn_x2 or uint8");
  return code;
}

c10::SymDimVector value_sizes(const Tensor& codes) {
  c10::SymDimVector sizes(codes.sym_sizes().begin(), codes.sym_sizes().end());
  const at::ScalarType type = codes.scalar_type();
  if (type == at::kByte || type == at::kFloat4_e2m1fn_x2) sizes.back() *= 2;
  return sizes;
}

bool is_native_fp8(Scalar code) {
  Target target{};
  require(current_target(target));
  return code == (target == Target::gfx942 ? Scalar::fp8_fnuz : Scalar::fp8);
}

QuantizedOperand::QuantizedOperand(const Tensor& given_codes, const Tensor& given_scales,
                                   const Tensor& given_zeros, OptionalName mx_layout,
                                   const std::string& prefix)
    : codes(contiguous(given_codes)),
      zeros(contiguous(given_zeros)),
      code(code_scalar(given_codes, given_scales,
                       prefix.empty() ? "q" : prefix.substr(0, prefix.size() - 1).c_str())),
      depth(value_sizes(given_codes).back().expect_int()) {
  if (codes.dim() > 1) rows = codes.size(-2);
  for (std::int64_t axis = 0; axis < codes.dim() - 2; ++axis) matrices *= codes.size(axis);
  const std::string name = prefix + "scales";
  const std::string zeros_name = prefix + "zeros";
  TORCH_CHECK_VALUE(!zeros.defined() || code == Scalar::int4, zeros_name,
                    " = a tensor: only int4 codes have zero points");
  if (!given_scales.defined()) return;

  const at::ScalarType type = given_scales.scalar_type();
  TORCH_CHECK_VALUE(is_real(type) || type == at::kByte || type == at::kFloat8_e8m0fnu, name,
                    ".dtype = ", type, ": must be a float type of 16 or 32 bits, or e8m0");
  TORCH_CHECK_VALUE(code != Scalar::fp4 || !is_real(type), name, ".dtype = ", type,
                    ": fp4 takes float8_e8m0fnu scales");
  check_type(zeros, zeros_name.c_str(), at::kByte);
  check_shape(zeros, zeros_name.c_str(), given_scales.sym_sizes());
  Tensor given = type == at::kByte ? given_scales.view(at::kFloat8_e8m0fnu) : given_scales;
  if (mx_layout) layout = layout_named(*mx_layout, (prefix + "scale_layout").c_str());
  if (detail::is_mx_layout(layout)) {
    grouping = Grouping::per_32;
    check_type(given, name.c_str(), at::kFloat8_e8m0fnu);
    const std::int64_t count = ScaleMap(grouping, layout, rows, depth).size(matrices);
    TORCH_CHECK_VALUE(given.numel() == count, name, ".shape = ", given.sizes(), ": must hold ",
                      count, " scales in ", *mx_layout);
    scales = contiguous(given).view(-1);
    return;
  }
  TORCH_CHECK_VALUE(is_real(type) || given.dim() == codes.dim(), name, ".shape = ", given.sizes(),
                    ": e8m0 scales must have their codes' axes, unless their MX layout is named");
  while (given.dim() < codes.dim()) given = given.unsqueeze(-1);
  find_grouping(given, name);
  find_layout(zeros.defined() ? given.contiguous() : given);
}

void QuantizedOperand::find_grouping(const Tensor& given, const std::string& name) {
  const c10::SymDimVector values = value_sizes(codes);
  const auto fits = [&](Grouping candidate) {
    grouping = candidate;
    if (candidate == Grouping::per_block && codes.dim() < 2) return false;
    return given.sym_sizes().equals(scale_sizes(values, candidate));
  };
  // Groupings that give the same shape also mean the same, so the order only picks the kernel.
  if ((given.itemsize() == 1 && fits(Grouping::per_32)) || fits(Grouping::per_row) ||
      fits(Grouping::per_block) || fits(Grouping::per_128) || fits(Grouping::per_64) ||
      fits(Grouping::per_32)) {
    return;
  }
  grouping = Grouping::per_matrix;
  const auto stacked = [](const Tensor& tensor) {
    return tensor.sizes().slice(0, tensor.dim() - 2);
  };
  TORCH_CHECK_VALUE(codes.dim() > 1 && given.dim() == codes.dim() && given.numel() == matrices &&
                        stacked(given) == stacked(codes),
                    name, ".shape = ", given.sizes(), ": for values of ",
                    c10::SymIntArrayRef(values),
                    ", with the depth last, must have a scale for each ",
                    "32, 64 or 128 of a row, each row, each block of 128 by 128, or each matrix");
}

void QuantizedOperand::find_layout(const Tensor& given) {
  layout = ScaleLayout::row_major;
  if (!given.is_contiguous() && given.dim() > 1) {
    for (const ScaleLayout columns : {ScaleLayout::column_major, ScaleLayout::padded_columns}) {
      const ScaleMap map(grouping, columns, rows, depth);
      const Tensor stack = given.reshape({matrices, map.rows(), map.cols()});
      const auto bytes = (stack.storage_offset() + map.size(matrices)) * stack.itemsize();
      if (stack.stride(1) == 1 && stack.stride(2) == map.padded_rows() &&
          (matrices == 1 || stack.stride(0) == map.size()) &&
          static_cast<std::size_t>(bytes) <= stack.storage().nbytes()) {
        layout = columns;
        scales = stack.as_strided({map.size(matrices)}, {1});
        return;
      }
    }
  }
  scales = contiguous(given).view(-1);
}

bool QuantizedOperand::is_mx() const {
  return scales.defined() && scales.itemsize() == 1 && grouping == Grouping::per_32;
}

bool QuantizedOperand::has_scales_along_depth() const {
  return scales.defined() && grouping != Grouping::per_row && grouping != Grouping::per_matrix;
}

void QuantizedOperand::use_float_scales() {
  if (scales.defined()) scales = scales.to(at::kFloat);
}

precompiled::Signature weight_only_signature(QuantizedOperand& weights, at::ScalarType activations,
                                             const char* scales_name) {
  Scalar scale = Scalar::e8m0;
  if (weights.code == Scalar::int4) {
    check_type(weights.scales, scales_name, activations);
    scale = scalar(activations);
  } else if (weights.code != Scalar::fp4) {
    weights.use_float_scales();
    scale = Scalar::f32;
  }
  return {.in = scalar(activations),
          .b = weights.code,
          .out = scalar(activations),
          .scaling = detail::Scaling::weight_only,
          .weight_scale = scale,
          .a_layout = Layout::row_major,
          .b_layout = Layout::column_major};
}

Tensor dequantized(const Tensor& codes, const Tensor& scales, const Tensor& zeros,
                   at::ScalarType type, const c10::IValue& mx_layout) {
  static const Operator dequantize("cohort::dequantize");
  if (!scales.defined()) return codes.detach().to(type);
  return dequantize({codes.detach(), scales.detach(), type, {}, mx_layout, or_none(zeros)});
}

}  // namespace cohort::pytorch
