#pragma once

#include "cohort/arch/quantize.hpp"
#include "cohort/tile/packed.hpp"

namespace cohort::detail {

/// silu(gate) * up. Nothing here can contract into an FMA, so the bits do not depend on inlining.
COHORT_DEVICE float gated_silu(float gate, float up) {
  constexpr float log2_e = 1.44269504F;
  return gate * fast_reciprocal(1.0F + fast_exp2(gate * -log2_e)) * up;
}

/// Rounds once to T, as a separate activation kernel would.
template <class T, int N>
COHORT_DEVICE Packed<T, N> gated_silu(const Packed<T, N>& gate, const Packed<T, N>& up) {
  Packed<T, N> product;
  COHORT_UNROLL
  for (int i = 0; i < N; i += 2) {
    product.set_pair(i, gated_silu(gate[i], up[i]), gated_silu(gate[i + 1], up[i + 1]));
  }
  return product;
}

}  // namespace cohort::detail
