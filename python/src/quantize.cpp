// cohort::quantize, quantize_transposed and dequantize, and fake_quantize for training through
// them.
#include <tuple>

#include "autograd.hpp"
#include "quantized.hpp"

namespace cohort::pytorch {
namespace {

using CodesAndScales = std::tuple<Tensor, Tensor>;

Scalar written_code(at::ScalarType type) {
  const Scalar code = scalar(type);
  TORCH_CHECK_VALUE(code >= Scalar::fp8 && code <= Scalar::fp4, "dtype = ", type,
                    ": must be an e4m3 or e5m2 type, float4_e2m1fn_x2 or int8");
  return code;
}

void check_groupable(const Tensor& tensor, const char* name, bool needs_matrices) {
  const int least = needs_matrices ? 2 : 1;
  TORCH_CHECK_VALUE(tensor.dim() >= least, name, ".shape = ", tensor.sym_sizes(),
                    ": this grouping and layout need ", least, " or more axes");
}

/// PyTorch cannot fill every one-byte type.
Tensor allocate(c10::SymIntArrayRef sizes, at::ScalarType type, const Tensor& like, bool clears) {
  Tensor tensor = at::empty_symint(sizes, like.options().dtype(type));
  if (clears && !tensor.is_meta())
    (tensor.itemsize() == 1 ? tensor.view(at::kByte) : tensor).zero_();
  return tensor;
}

/// Scales of this logical shape, and all their memory with its padding.
std::pair<Tensor, Tensor> allocate_scales(c10::SymDimVector sizes, ScaleLayout layout,
                                          at::ScalarType type, const Tensor& like, bool clears) {
  if (layout == ScaleLayout::row_major) {
    const Tensor scales = allocate(sizes, type, like, clears);
    return {scales, scales};
  }
  const c10::SymInt rows = sizes[sizes.size() - 2];
  const auto round_up = [](const c10::SymInt& size, int unit) {
    return (size + (unit - 1)) / unit * unit;
  };
  if (!detail::is_mx_layout(layout)) {
    sizes[sizes.size() - 2] = sizes.back();
    sizes.back() = round_up(rows, layout == ScaleLayout::padded_columns ? 4 : 1);
    const Tensor memory = allocate(sizes, type, like, clears);
    return {memory.narrow_symint(-1, 0, rows).mT(), memory};
  }
  c10::SymInt matrices = 1;
  for (std::size_t axis = 0; axis + 2 < sizes.size(); ++axis) matrices *= sizes[axis];
  // One scale pads to a tile.
  const ScaleMap tile(Grouping::per_32, layout, 1, 1);
  const c10::SymInt all_rows = layout == ScaleLayout::aiter_mx_shuffled
                                   ? round_up(matrices * rows, tile.padded_rows())
                                   : matrices * round_up(rows, tile.padded_rows());
  const Tensor memory =
      allocate(all_rows * round_up(sizes.back(), tile.padded_cols()), type, like, clears);
  return {memory, memory};
}

CodesAndScales quantize(const Tensor& x, at::ScalarType dtype, std::string_view grouping_name,
                        std::optional<at::ScalarType> scale_dtype, std::string_view layout_name,
                        const OptionalTensor& given_rows, bool gated_silu,
                        std::string_view rounding, double amax_floor, double largest_code,
                        const OptionalTensor& given_bound, bool divide, bool truncate) {
  const bool is_fp4 = dtype == at::kFloat4_e2m1fn_x2;
  const at::ScalarType scale_type = scale_dtype.value_or(is_fp4 ? at::kFloat8_e8m0fnu : at::kFloat);
  TORCH_CHECK_VALUE(scale_type == at::kFloat || scale_type == at::kFloat8_e8m0fnu,
                    "scale_dtype = ", scale_type, ": must be float32 or float8_e8m0fnu");
  const precompiled::Signature signature{.op = precompiled::Operator::quantize,
                                         .in = real_scalar(x.scalar_type(), "x.dtype"),
                                         .code = written_code(dtype),
                                         .scale = scalar(scale_type)};
  const Grouping grouping = grouping_named(grouping_name);
  const ScaleLayout layout = layout_named(layout_name, "scale_layout");
  const Tensor live_rows = or_undefined(given_rows);
  const Tensor bound = or_undefined(given_bound);
  const bool has_matrices =
      grouping == Grouping::per_block || layout != ScaleLayout::row_major || live_rows.defined();
  check_groupable(x, "x", has_matrices);
  check_device(bound, "amax_bound", x);
  check_type(bound, "amax_bound", at::kFloat);
  TORCH_CHECK_VALUE(!bound.defined() || bound.sym_numel() == 1,
                    "amax_bound.shape = ", bound.sym_sizes(), ": must hold one value");
  if (live_rows.defined()) {
    check_indices(live_rows, "live_rows", 1, x);
    TORCH_CHECK_VALUE(x.dim() <= 3, "x.shape = ", x.sym_sizes(), ": live_rows needs 2 or 3 axes");
    check_shape(live_rows, "live_rows", x.dim() == 3 ? x.sym_size(0) : c10::SymInt(1));
  }

  c10::SymDimVector sizes(x.sym_sizes().begin(), x.sym_sizes().end());
  const auto halve = [&](const char* reason) {
    TORCH_CHECK_VALUE(sizes.back() % 2 == 0, "x.shape = ", x.sym_sizes(),
                      ": the last axis must be even for ", reason);
    sizes.back() /= 2;
  };
  if (gated_silu) halve("gated_silu");
  const auto [scales, scale_memory] =
      allocate_scales(scale_sizes(sizes, grouping), layout, scale_type, x, live_rows.defined());
  // The codes' shape could not tell an odd row from the next even one.
  if (is_fp4) halve("fp4");
  const Tensor q = allocate(sizes, dtype, x, live_rows.defined());
  if (q.is_meta() || q.numel() == 0) return {q, scales};

  const std::int64_t all_rows = x.numel() / x.size(-1);
  const std::int64_t rows = has_matrices ? x.size(-2) : all_rows;
  DeviceCall call(q);
  const auto written = [&](const Tensor& tensor) {
    return live_rows.defined() ? call.updated(tensor) : call.output(tensor);
  };
  launch(call, signature,
         Quantize<void, void, void>{
             .x = packed_input(call, x),
             .q = written(q),
             .scales = {written(scale_memory), grouping, layout},
             .rows = rows,
             .cols = x.size(-1) / (gated_silu ? 2 : 1),
             .experts = all_rows / rows,
             .live_rows = {packed_input<std::int32_t>(call, live_rows)},
             .recipe = {.rounding = named<ScaleRounding>(rounding, "rounding",
                                                         {"down", "up", "even", "ceil"}),
                        .amax_floor = static_cast<float>(amax_floor),
                        .largest_code = static_cast<float>(largest_code),
                        .amax_bound = packed_input<float>(call, bound),
                        .divide = divide,
                        .truncate = truncate},
             .gated_silu = gated_silu});
  return {q, scales};
}

CodesAndScales quantize_transposed(const Tensor& x, at::ScalarType dtype, const Tensor& offs) {
  const Scalar code = scalar(dtype);
  TORCH_CHECK_VALUE(code == Scalar::fp8 || code == Scalar::fp8_fnuz, "dtype = ", dtype,
                    ": must be an e4m3 type");
  const precompiled::Signature signature{.op = precompiled::Operator::quantize_transposed,
                                         .in = real_scalar(x.scalar_type(), "x.dtype"),
                                         .code = code};
  check_axes(x, "x", 2);
  check_indices(offs, "offs", 1, x);
  const c10::SymInt blocks = (x.sym_size(0) / detail::block_rows) + offs.sym_size(0);
  const Tensor q = allocate({x.sym_size(1), blocks * detail::block_rows}, dtype, x, true);
  const Tensor scales = allocate({x.sym_size(1), blocks}, at::kFloat, x, true);
  if (q.is_meta() || q.numel() == 0) return {q, scales};

  DeviceCall call(q);
  launch(call, signature,
         QuantizeTransposed<void, void>{.x = packed_input(call, x),
                                        .q = call.updated(q),
                                        .scales = {static_cast<float*>(call.updated(scales))},
                                        .row_ends = packed_input<std::int32_t>(call, offs),
                                        .groups = offs.size(0),
                                        .max_rows = x.size(0),
                                        .cols = x.size(1)});
  return {q, scales};
}

/// Dequantize has no int4, whose codes less their zero points are int8 ones.
void unpack_int4(QuantizedOperand& operand) {
  const Tensor& pairs = operand.codes;
  Tensor codes = at::stack({pairs.bitwise_and(15), pairs.bitwise_right_shift(4)}, -1).to(at::kChar);
  codes = codes.view({operand.matrices, operand.rows, operand.depth});
  if (operand.zeros.defined()) {
    const ScaleMap map(operand.grouping, operand.layout, operand.rows, operand.depth);
    const auto spread = [](const Tensor& zeros, int axis, std::int64_t group, std::int64_t size) {
      return zeros.repeat_interleave(group, axis).narrow(axis, 0, size);
    };
    Tensor zeros = operand.zeros.view({operand.matrices, map.rows(), map.cols()}).to(at::kChar);
    if (operand.grouping == Grouping::per_block)
      zeros = spread(zeros, 1, detail::block_rows, operand.rows);
    codes -= spread(zeros, 2, detail::group_cols(operand.grouping, operand.depth), operand.depth);
  } else {
    codes -= 8;
  }
  operand.codes = codes;
  operand.code = Scalar::int8;
}

Tensor dequantize(const Tensor& q, const Tensor& scales, at::ScalarType dtype,
                  OptionalName grouping, OptionalName mx_layout, const OptionalTensor& zeros) {
  const Scalar type = real_scalar(dtype, "dtype");
  check_device(scales, "scales", q);
  check_device(or_undefined(zeros), "zeros", q);
  check_groupable(q, "q", grouping == "per_block");
  if (grouping && !(mx_layout && detail::is_mx_layout(layout_named(*mx_layout, "scale_layout")))) {
    const c10::SymDimVector expected = scale_sizes(value_sizes(q), grouping_named(*grouping));
    TORCH_CHECK_VALUE(scales.sym_sizes().equals(expected), "scales.shape = ", scales.sym_sizes(),
                      ": must be ", c10::SymIntArrayRef(expected), " for ", *grouping);
  }
  Tensor y = at::empty_symint(value_sizes(q), q.options().dtype(dtype));
  if (y.is_meta() || y.numel() == 0) return y;

  QuantizedOperand operand(q, scales, or_undefined(zeros), mx_layout, "");
  if (operand.code == Scalar::int4) unpack_int4(operand);
  if (operand.scales.itemsize() == 2 || operand.code == Scalar::int8) operand.use_float_scales();
  if (operand.grouping == Grouping::per_matrix) {
    const Tensor bytes = operand.scales.view(at::kByte).view({operand.matrices, 1, -1});
    operand.scales = bytes.repeat({1, operand.rows, 1}).view(operand.scales.scalar_type());
    operand.grouping = Grouping::per_row;
  }
  // A stack may have only so many matrices, and here their ends do not matter.
  if (operand.grouping != Grouping::per_block && operand.layout == ScaleLayout::row_major)
    operand.rows *= std::exchange(operand.matrices, 1);
  DeviceCall call(y);
  launch(call,
         {.op = precompiled::Operator::dequantize,
          .out = type,
          .code = operand.code,
          .scale = scalar(operand.scales.scalar_type())},
         Dequantize<void, void, void>{.q = call.input(operand.codes),
                                      .scales = operand.scales_for<const void>(call),
                                      .y = call.output(y),
                                      .rows = operand.rows,
                                      .cols = operand.depth,
                                      .experts = operand.matrices});
  return y;
}

Tensor round_trip(const Tensor& x, at::ScalarType dtype, std::string_view grouping,
                  std::optional<at::ScalarType> scale_dtype, std::string_view rounding,
                  double amax_floor, double largest_code, const OptionalTensor& amax_bound,
                  bool divide, bool truncate) {
  const auto [q, scales] =
      quantize(x, dtype, grouping, scale_dtype, "row_major", {}, false, rounding, amax_floor,
               largest_code, amax_bound, divide, truncate);
  return dequantize(q, scales, x.scalar_type(), grouping, {}, {});
}

/// The straight-through estimator: rounding counts as the identity.
constexpr Derivatives of_fake_quantize{[](Arguments, const Tensor& dy, ArgumentSet,
                                          std::vector<Tensor>& gradients) { gradients[0] = dy; },
                                       [](const c10::OperatorHandle&, Arguments, std::size_t,
                                          const Tensor& tangent) { return tangent.clone(); },
                                       ~1U, ~0U};

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  const std::string formats =
      "(Tensor x, ScalarType dtype, str grouping='per_128', ScalarType? scale_dtype=None, ";
  const std::string recipe =
      "str rounding='up', float amax_floor=1e-10, float largest_code=0., Tensor? amax_bound=None, "
      "bool divide=False, bool truncate=False) -> ";
  define<quantize>(library, "quantize",
                   formats + "str scale_layout='row_major', Tensor? live_rows=None, " +
                       "bool gated_silu=False, " + recipe + "(Tensor, Tensor)");
  cut_gradient(library, "quantize");
  define<quantize_transposed>(library, "quantize_transposed",
                              "(Tensor x, ScalarType dtype, Tensor offs) -> (Tensor, Tensor)");
  cut_gradient(library, "quantize_transposed");
  define<dequantize>(library, "dequantize",
                     "(Tensor q, Tensor scales, ScalarType dtype, str? grouping=None, "
                     "str? scale_layout=None, Tensor? zeros=None) -> Tensor");
  refuse_gradient(library, "dequantize");
  define<round_trip>(library, "fake_quantize", formats + recipe + "Tensor");
  register_derivatives<of_fake_quantize>(library, "fake_quantize");
}

}  // namespace cohort::pytorch
