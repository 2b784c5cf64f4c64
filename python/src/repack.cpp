// cohort::repack: int4 weights from the formats of checkpoints into the plain one.
#include <tuple>

#include "autograd.hpp"

namespace cohort::pytorch {
namespace {

std::tuple<Tensor, Tensor, Tensor> repack(const Tensor& weights, const Tensor& scales,
                                          const OptionalTensor& given_zeros, std::string_view name,
                                          std::int64_t group_size, std::int64_t bits,
                                          bool activation_order,
                                          std::optional<at::ScalarType> dtype) {
  constexpr Checkpoint formats[] = {Checkpoint::compressed_tensors, Checkpoint::awq,
                                    Checkpoint::gptq, Checkpoint::gptq_v2};
  const Checkpoint format =
      formats[named<int>(name, "format", {"compressed_tensors", "awq", "gptq", "gptq_v2"})];
  const Tensor zeros = or_undefined(given_zeros);
  check_type(weights, "weights", at::kInt);
  check_axes(weights, "weights", 3);
  check_device(scales, "scales", weights);
  check_type_and_device(zeros, "zeros", weights);
  const at::ScalarType type = dtype.value_or(scales.scalar_type());
  TORCH_CHECK_VALUE(is_half(scales.scalar_type()), "scales.dtype = ", scales.scalar_type(),
                    ": must be float16 or bfloat16");
  TORCH_CHECK_VALUE(type == scales.scalar_type() || type == at::kBFloat16, "dtype = ", type,
                    ": must be that of the scales, or bfloat16");
  TORCH_CHECK_VALUE(bits == 4, "bits = ", bits, ": must be 4");

  constexpr int word = 8;
  const bool is_transposed = detail::is_transposed(format);
  const c10::SymInt experts = weights.sym_size(0);
  const c10::SymInt n =
      weights.sym_size(is_transposed ? 2 : 1) * (format == Checkpoint::awq ? word : 1);
  const c10::SymInt k =
      weights.sym_size(is_transposed ? 1 : 2) * (format == Checkpoint::awq ? 1 : word);
  const c10::SymInt groups = group_size > 0 ? (k + (group_size - 1)) / group_size : c10::SymInt(1);
  const auto check_stored = [&](const Tensor& tensor, const char* called, const c10::SymInt& rows) {
    check_shape(tensor, called,
                {experts, is_transposed ? groups : rows, is_transposed ? rows : groups});
  };
  check_stored(scales, "scales", n);
  check_stored(zeros, "zeros", (n + (word - 1)) / word);
  const auto allocate = [&](const c10::SymInt& columns, at::ScalarType of) {
    return at::empty_symint({experts, n, columns}, weights.options().dtype(of));
  };
  const Tensor codes = allocate(k / 2, at::kByte);
  const Tensor plain_scales = allocate(groups, type);
  const Tensor plain_zeros = allocate(groups, at::kByte);
  if (codes.is_meta() || codes.numel() == 0) return {codes, plain_scales, plain_zeros};

  DeviceCall call(codes);
  // The instance reads the pointers as its own 16-bit types.
  launch(call,
         {.op = precompiled::Operator::repack,
          .in = scalar(scales.scalar_type()),
          .code = Scalar::int4,
          .scale = scalar(type)},
         Repack<int4x2, bf16>{.from = {.format = format,
                                       .weights = packed_input(call, weights),
                                       .scales = packed_input<bf16>(call, scales),
                                       .zeros = packed_input<std::int32_t>(call, zeros),
                                       .bits = bits,
                                       .group_size = group_size,
                                       .activation_order = activation_order},
                              .to = {.codes = static_cast<int4x2*>(call.output(codes)),
                                     .scales = static_cast<bf16*>(call.output(plain_scales)),
                                     .zeros = static_cast<std::uint8_t*>(call.output(plain_zeros))},
                              .experts = codes.size(0),
                              .n = codes.size(1),
                              .k = 2 * codes.size(2)});
  return {codes, plain_scales, plain_zeros};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  define<repack>(library, "repack",
                 "(Tensor weights, Tensor scales, Tensor? zeros, str format, int group_size, "
                 "int bits=4, bool activation_order=False, ScalarType? dtype=None) -> "
                 "(Tensor, Tensor, Tensor)");
  cut_gradient(library, "repack");
}

}  // namespace cohort::pytorch
