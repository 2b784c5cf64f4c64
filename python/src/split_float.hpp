// An fp32 product as six products of bf16 parts, since no GEMM takes fp32 operands.
#pragma once

#include <array>
#include <limits>
#include <utility>

#include "operator.hpp"

namespace cohort::pytorch {

/// The smaller parts are scaled up, since a tiny value's would lie below bf16's subnormals.
inline constexpr double part_scales[] = {1, 0x1p7, 0x1p16};

/// From the largest down, in the tensor's order of axes. Without their scales, their sum is exact.
inline std::array<Tensor, 3> bf16_parts(const Tensor& tensor) {
  // The largest finite values would round to Inf.
  const float most = std::numeric_limits<at::BFloat16>::max();
  const Tensor high =
      at::where(tensor.isinf(), tensor, tensor.clamp(-most, most)).to(at::kBFloat16);
  const Tensor rest = (tensor - high) * part_scales[1];
  const Tensor middle = rest.to(at::kBFloat16);
  return {high, middle, ((rest - middle) * (part_scales[2] / part_scales[1])).to(at::kBFloat16)};
}

/// `multiply(a, b)` writes the product of two parts to `e`. The three products that are left out
/// lie below fp32's rounding.
template <class Multiply>
void multiply_in_parts(const Tensor& a, const Tensor& b, const Tensor& e,
                       const Multiply& multiply) {
  const auto left = bf16_parts(a);
  const auto right = bf16_parts(b);
  const Tensor corrections = at::zeros_like(e);
  for (const auto& [i, j] : {std::pair{2, 0}, {1, 1}, {0, 2}, {1, 0}, {0, 1}}) {
    multiply(left[i], right[j]);
    corrections.add_(e, 1 / (part_scales[i] * part_scales[j]));
  }
  multiply(left[0], right[0]);
  // An Inf's smaller parts are NaN. Wherever it reaches, the last product is the whole result.
  e.add_(corrections.masked_fill_(~e.isfinite(), 0));
}

}  // namespace cohort::pytorch
