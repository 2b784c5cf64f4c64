// An operator's template arguments as values. Plain C++.
#pragma once

#include <compare>
#include <cstdint>
#include <type_traits>

#include "cohort/core/half.hpp"
#include "cohort/op/gemm/arguments.hpp"
#include "cohort/op/moe/arguments.hpp"
#include "cohort/op/quant/arguments.hpp"
#include "cohort/op/routing/arguments.hpp"
#include "cohort/op/weights/arguments.hpp"
#include "cohort/op/weights/repack_arguments.hpp"

namespace cohort::precompiled {

enum class Operator : std::uint8_t {
  ragged_m,
  list,
  masked,
  ragged_k,
  device_list,
  quantize,
  dequantize,
  route,
  combine,
  preshuffle,
  convert_to_fnuz,
  moe_layer,
  moe_layer_backward,
  repack,
  quantize_transposed
};

enum class Scalar : std::uint8_t {
  none,
  f16,
  bf16,
  f32,
  fp8,
  bf8,
  fp8_fnuz,
  bf8_fnuz,
  int8,
  fp4,
  e8m0,
  i32,
  i64,
  int4
};

template <class T, class... Types>
constexpr int index_among() {
  int index = 0;
  static_assert((std::is_same_v<T, Types> || ...), "the instance library has no such type");
  static_cast<void>(((++index, std::is_same_v<T, Types>) || ...));
  return index;
}

template <class T>
inline constexpr auto scalar_of = static_cast<Scalar>(
    index_among<T, f16, bf16, float, fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, fp8_e5m2_fnuz, std::int8_t,
                fp4x2, e8m0, std::int32_t, std::int64_t, int4x2>());

/// What an operator does not have keeps its default.
struct Signature {
  Operator op{};
  Scalar in = Scalar::none;  ///< Of a GEMM, A's.
  Scalar b = Scalar::none;
  Scalar out = Scalar::none;
  /// Of what is quantized or dequantized.
  Scalar code = Scalar::none;
  Scalar scale = Scalar::none;
  cohort::detail::Scaling scaling{};
  Scalar weight_scale = Scalar::none;  ///< Of WeightOnly.
  Layout a_layout{};
  Layout b_layout{};
  bool gathered = false;
  bool gated = false;
  /// The epilogue is E = (A x B) * D0 * D1, where each D has E's type.
  bool multiplies_by_ds = false;

  friend constexpr auto operator<=>(const Signature&, const Signature&) = default;
};

template <class In, class Out>
constexpr Signature gemm_signature(Operator form, Layout a, Layout b) {
  using Operands = cohort::detail::Operands<In>;
  constexpr bool is_weight_only = Operands::scaling == cohort::detail::Scaling::weight_only;
  return {.op = form,
          .in = scalar_of<cohort::detail::ElementOfA<In>>,
          .b = scalar_of<cohort::detail::ElementOfB<In>>,
          .out = scalar_of<Out>,
          .scaling = Operands::scaling,
          .weight_scale = is_weight_only ? scalar_of<typename Operands::Scale> : Scalar::none,
          .a_layout = a,
          .b_layout = b};
}

template <class In, class Out, Layout a, Layout b>
constexpr Signature signature_of(const GroupedGemm<In, Out, a, b>& /*gemm*/) {
  return gemm_signature<In, Out>(Operator::ragged_m, a, b);
}

template <class In, class Out, Layout a, Layout b>
constexpr Signature signature_of(const GroupedGemmList<In, Out, a, b>& /*gemm*/) {
  return gemm_signature<In, Out>(Operator::list, a, b);
}

template <class In, class Out, Layout a, Layout b>
constexpr Signature signature_of(const RaggedKGemm<In, Out, a, b>& /*gemm*/) {
  return gemm_signature<In, Out>(Operator::ragged_k, a, b);
}

template <class In, class Out, Layout a, Layout b>
constexpr Signature signature_of(const DeviceGemmList<In, Out, a, b>& /*gemm*/) {
  return gemm_signature<In, Out>(Operator::device_list, a, b);
}

template <class In, class Out, Layout b>
constexpr Signature signature_of(const MaskedGemm<In, Out, b>& /*gemm*/) {
  return gemm_signature<In, Out>(Operator::masked, Layout::row_major, b);
}

template <class Gemm>
constexpr Signature signature_of(const Gathered<Gemm>& outer) {
  Signature signature = signature_of(outer.gemm);
  signature.gathered = true;
  return signature;
}

template <class Gemm>
constexpr Signature signature_of(const Gated<Gemm>& outer) {
  Signature signature = signature_of(outer.gemm);
  signature.gated = true;
  return signature;
}

template <class Gemm, class Code, class Scale>
constexpr Signature signature_of(const GatedQuantized<Gemm, Code, Scale>& outer) {
  Signature signature = signature_of(Gated<Gemm>{outer.gemm});
  signature.code = scalar_of<Code>;
  signature.scale = scalar_of<Scale>;
  return signature;
}

template <class T, class In, Layout b>
constexpr Signature signature_of(const MoeLayer<T, In, GateActivation, b>& /*layer*/) {
  return gemm_signature<In, T>(Operator::moe_layer, Layout::row_major, b);
}

template <class T>
constexpr Signature signature_of(const MoeLayerBackward<T>& /*backward*/) {
  return gemm_signature<T, T>(Operator::moe_layer_backward, Layout::row_major,
                              Layout::column_major);
}

template <class In, class Code, class Scale>
constexpr Signature signature_of(const Quantize<In, Code, Scale>& /*args*/) {
  return {.op = Operator::quantize,
          .in = scalar_of<In>,
          .code = scalar_of<Code>,
          .scale = scalar_of<Scale>};
}

template <class Out, class Code, class Scale>
constexpr Signature signature_of(const Dequantize<Out, Code, Scale>& /*args*/) {
  return {.op = Operator::dequantize,
          .out = scalar_of<Out>,
          .code = scalar_of<Code>,
          .scale = scalar_of<Scale>};
}

template <class In, class Code>
constexpr Signature signature_of(const QuantizeTransposed<In, Code>& /*args*/) {
  return {.op = Operator::quantize_transposed, .in = scalar_of<In>, .code = scalar_of<Code>};
}

template <class Id>
constexpr Signature signature_of(const Route<Id>& /*args*/) {
  return {.op = Operator::route, .in = scalar_of<Id>};
}

template <class In, class Out>
constexpr Signature signature_of(const Combine<In, Out>& /*args*/) {
  return {.op = Operator::combine, .in = scalar_of<In>, .out = scalar_of<Out>};
}

template <class T>
constexpr Signature signature_of(const Preshuffle<T>& /*args*/) {
  return {.op = Operator::preshuffle, .in = scalar_of<T>};
}

template <class Ocp, class Scale>
constexpr Signature signature_of(const ConvertToFnuz<Ocp, Scale>& /*args*/) {
  return {.op = Operator::convert_to_fnuz, .code = scalar_of<Ocp>, .scale = scalar_of<Scale>};
}

template <class Code, class Scale, class StoredScale>
constexpr Signature signature_of(const Repack<Code, Scale, StoredScale>& /*args*/) {
  return {.op = Operator::repack,
          .in = scalar_of<StoredScale>,
          .code = scalar_of<Code>,
          .scale = scalar_of<Scale>};
}

}  // namespace cohort::precompiled
