// A quantization whose types are chosen at run time, and the library's calls behind plain C++.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cohort/op/quant/arguments.hpp"
#include "instances/signature.hpp"
#include "support/element.hpp"

namespace cohort::quant {

enum class CodeType : std::uint8_t { fp8, bf8, fp8_fnuz, bf8_fnuz, int8, fp4 };
enum class ScaleKind : std::uint8_t { fp32, e8m0 };

const char* name(CodeType type);

// Between the references' types and the instance library's.
precompiled::Scalar scalar(support::ElementType type);
precompiled::Scalar scalar(CodeType type);
support::ElementType element_type(precompiled::Scalar type);
CodeType code_type(precompiled::Scalar type);

/// The fields are those of cohort::Quantize, with host values in place of device pointers.
struct Problem {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t experts = 1;
  support::ElementType type = support::ElementType::bf16;
  CodeType code = CodeType::fp8;
  ScaleKind scale = ScaleKind::fp32;
  Grouping grouping = Grouping::per_128;
  ScaleLayout layout = ScaleLayout::row_major;
  std::int64_t x_stride = 0;
  std::int64_t q_stride = 0;
  /// One for each expert, or none.
  std::vector<std::int32_t> live_counts;
  int live_factor = 1;
  QuantRecipe recipe;
  std::optional<float> amax_bound;
  bool gated_silu = false;

  /// Elements in a row of x, and bytes in a row of q.
  [[nodiscard]] std::int64_t x_cols() const { return gated_silu ? 2 * cols : cols; }
  [[nodiscard]] std::int64_t q_cols() const {
    return code == CodeType::fp4 ? (cols + 1) / 2 : cols;
  }
  [[nodiscard]] std::int64_t x_pitch() const { return x_stride == 0 ? x_cols() : x_stride; }
  [[nodiscard]] std::int64_t q_pitch() const { return q_stride == 0 ? q_cols() : q_stride; }
  [[nodiscard]] std::int64_t scale_bytes() const { return scale == ScaleKind::fp32 ? 4 : 1; }
  [[nodiscard]] std::int64_t live_rows(std::int64_t expert) const;
  /// The least bytes that quantizing it moves.
  [[nodiscard]] double traffic() const;
  [[nodiscard]] std::string describe() const;
};

struct Pointers {
  /// x, or the y of a dequantization, which has x's row pitch.
  void* values = nullptr;
  void* q = nullptr;
  void* scales = nullptr;
  const std::int32_t* live_counts = nullptr;
  const float* amax_bound = nullptr;
};

/// These need the part `quant` of the instance library. `stream` is a DeviceStream's handle, or
/// null.
Status quantize(const Problem& problem, const Pointers& pointers, void* stream = nullptr);
Status dequantize(const Problem& problem, const Pointers& pointers, void* stream = nullptr);

}  // namespace cohort::quant
