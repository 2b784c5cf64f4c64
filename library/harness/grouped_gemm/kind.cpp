#include "grouped_gemm/kind.hpp"

#include <array>

#include "support/device.hpp"
#include "support/error.hpp"

namespace cohort::harness {
namespace {

Codes native_codes(Codes codes) {
  const bool is_fnuz =
      support::device_info().target == Target::gfx942 && codes.scaling != Scaling::mx;
  for (CodeType* type : {&codes.a, &codes.b}) {
    if (*type == CodeType::fp8 || *type == CodeType::fp8_fnuz) {
      *type = is_fnuz ? CodeType::fp8_fnuz : CodeType::fp8;
    } else if (*type == CodeType::bf8 || *type == CodeType::bf8_fnuz) {
      *type = is_fnuz ? CodeType::bf8_fnuz : CodeType::bf8;
    }
  }
  return codes;
}

std::string describe(const Codes& codes) {
  constexpr std::array prefixes{"", "block_", "mx_"};
  return support::text(prefixes.at(static_cast<std::size_t>(codes.scaling)), name(codes.a),
                       codes.b == codes.a ? "" : support::text('x', name(codes.b)));
}

char letter(Layout layout) { return "RCP"[static_cast<int>(layout)]; }

}  // namespace

InputFormat GemmKind::a() const { return {in, codes ? std::optional(codes->a) : std::nullopt}; }

InputFormat GemmKind::b() const {
  return {in, codes ? std::optional(codes->b) : std::nullopt, b_layout == Layout::preshuffled};
}

GemmKind native_kind(Codes codes, support::ElementType out, Layout b_layout) {
  return {support::ElementType::byte, out, Layout::row_major, b_layout, native_codes(codes)};
}

bool device_has_formats(const GemmKind& kind) {
  return !kind.codes || native_codes(*kind.codes) == *kind.codes;
}

precompiled::Signature signature_of(const GemmKind& kind, precompiled::Operator form) {
  using quant::scalar;
  return {.op = form,
          .in = kind.codes ? scalar(kind.codes->a) : scalar(kind.in),
          .b = kind.codes ? scalar(kind.codes->b) : scalar(kind.in),
          .out = scalar(kind.out),
          .scaling = kind.codes ? kind.codes->scaling : Scaling::after_sum,
          .a_layout = kind.a_layout,
          .b_layout = kind.b_layout,
          .multiplies_by_ds = kind.multiplies_by_ds};
}

GemmKind kind_of(const precompiled::Signature& signature) {
  GemmKind kind{quant::element_type(signature.in),
                quant::element_type(signature.out),
                signature.a_layout,
                signature.b_layout,
                {},
                signature.multiplies_by_ds};
  if (kind.in == support::ElementType::byte) {
    kind.codes = {quant::code_type(signature.in), quant::code_type(signature.b), signature.scaling};
  }
  return kind;
}

std::string describe(const GemmKind& kind) {
  return support::text(kind.multiplies_by_ds ? "multi_d_" : "",
                       kind.codes ? describe(*kind.codes) : name(kind.in), '_', name(kind.out), '_',
                       letter(kind.a_layout), letter(kind.b_layout));
}

}  // namespace cohort::harness
