// The template arguments of a grouped GEMM, as values.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "cohort/op/gemm/arguments.hpp"
#include "instances/signature.hpp"
#include "quant/problem.hpp"
#include "support/element.hpp"

namespace cohort::harness {

using detail::Scaling;
using quant::CodeType;

/// The columns of B that lie interleaved when it is preshuffled.
inline constexpr std::int64_t shuffled_lines = 16;

/// What the elements of A or of B are.
struct InputFormat {
  support::ElementType stored{};
  std::optional<CodeType> code;
  bool is_preshuffled = false;

  [[nodiscard]] std::int64_t stored_depth(std::int64_t k) const {
    return code == CodeType::fp4 ? (k + 1) / 2 : k;
  }
  /// The stored elements along K that stay together when they are preshuffled.
  [[nodiscard]] std::int64_t shuffled_run() const { return 16 / size_of(stored); }
};

/// 8- or 4-bit operands, and when their scales are applied.
struct Codes {
  CodeType a = CodeType::fp8;
  CodeType b = a;
  Scaling scaling = Scaling::after_sum;

  friend auto operator<=>(const Codes&, const Codes&) = default;
};

struct GemmKind {
  /// `byte` if there are codes.
  support::ElementType in = support::ElementType::f16;
  support::ElementType out = in;
  Layout a_layout = Layout::row_major;
  Layout b_layout = Layout::column_major;
  std::optional<Codes> codes;
  /// The epilogue is E = (A x B) * D0 * D1, where each D has E's type and layout.
  bool multiplies_by_ds = false;

  [[nodiscard]] InputFormat a() const;
  [[nodiscard]] InputFormat b() const;
  [[nodiscard]] bool is_mx() const { return codes && codes->scaling == Scaling::mx; }

  friend auto operator<=>(const GemmKind&, const GemmKind&) = default;
};

/// The kind with these formats as the current device has them: FNUZ on gfx942, MX aside.
GemmKind native_kind(Codes codes, support::ElementType out, Layout b_layout = Layout::column_major);
bool device_has_formats(const GemmKind& kind);

precompiled::Signature signature_of(const GemmKind& kind, precompiled::Operator form);
GemmKind kind_of(const precompiled::Signature& signature);

/// Such as "bf16_fp32_RC" or "block_fp8_fp16_RP", where P is preshuffled.
std::string describe(const GemmKind& kind);

}  // namespace cohort::harness
