// Quantization one value at a time, in fp64 and from tables. It shares no code with the library.
#pragma once

#include <cstdint>

#include "quant/problem.hpp"

namespace cohort::quant::reference {

/// The value of a byte, or for fp4 of a nibble.
double code_value(CodeType type, unsigned code);
/// The nearest code, the even one of two. Saturates. NaN gives a NaN code, or 0 if there is none.
unsigned nearest_code(CodeType type, double value);

/// A scale is held as it is stored: an e8m0 byte, or the bits of a float.
double scale_value(ScaleKind kind, std::uint32_t stored);
/// Folds a value into a group's amax, which starts as 0.
double fold_amax(const Problem& problem, double amax, double value);
std::uint32_t scale_for(const Problem& problem, double amax);
unsigned code_for(const Problem& problem, double value, std::uint32_t stored_scale);

/// Two values of the input type, of one sign, `inner` being the nearer to zero.
struct Bracket {
  double inner;
  double outer;
};

/// What silu(gate) * up may round to, given the error of the hardware's exponential.
Bracket gated_silu(support::ElementType type, double gate, double up);

/// The matrix of scales of one expert. A band is the rows of x that one of its rows covers.
class ScalePlacement {
 public:
  explicit ScalePlacement(const Problem& problem);

  [[nodiscard]] std::int64_t band_rows() const { return band_rows_; }
  [[nodiscard]] std::int64_t group_cols() const { return group_cols_; }
  [[nodiscard]] std::int64_t bands(std::int64_t rows) const;
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t cols() const { return cols_; }
  [[nodiscard]] std::int64_t padded_rows() const { return padded_rows_; }
  [[nodiscard]] std::int64_t padded_cols() const { return padded_cols_; }
  [[nodiscard]] std::int64_t size() const { return padded_rows_ * padded_cols_; }
  [[nodiscard]] std::int64_t offset(std::int64_t r, std::int64_t j, std::int64_t live_rows) const;

  /// The same three for a stack.
  [[nodiscard]] std::int64_t padded_rows(std::int64_t expert, std::int64_t experts) const;
  [[nodiscard]] std::int64_t size(std::int64_t experts) const;
  [[nodiscard]] std::int64_t offset(std::int64_t expert, std::int64_t r, std::int64_t j,
                                    std::int64_t live_rows) const;

 private:
  ScaleLayout layout_;
  std::int64_t band_rows_ = 1;
  std::int64_t group_cols_ = 128;
  std::int64_t rows_;
  std::int64_t cols_;
  std::int64_t padded_rows_;
  std::int64_t padded_cols_;
};

}  // namespace cohort::quant::reference
