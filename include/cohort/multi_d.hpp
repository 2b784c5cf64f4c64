// Epilogues for grouped GEMM that read further tensors: E = f(A x B, D0, D1, ...).
#pragma once

#include <utility>

#include "cohort/epilogue/activation.hpp"
#include "cohort/epilogue/d_inputs.hpp"
#include "cohort/epilogue/functor.hpp"

namespace cohort {

/// Pass `MultiD(function, d0, d1, ...)` to `run` as the epilogue. Each D is a DTensor or a
/// DTensorList. The function is a device functor float(float sum, float d0, float d1, ...).
template <class Function, class... Ds>
class MultiD {
  static_assert((detail::is_d_tensor<Ds> && ...),
                "each D is a DTensor or a DTensorList of cohort::f16, cohort::bf16 or float");
  static_assert(detail::FloatFunctor<Function, float, std::conditional_t<true, float, Ds>...>,
                "MultiD's function is an object whose const operator() takes the sum and a float "
                "for each D, and returns a float");

 public:
  MultiD() = default;

  explicit MultiD(const Function& function, const Ds&... tensors)
      : function_(function), inputs_{{tensors}...} {}

  Status check() const { return inputs_.check(); }

  COHORT_DEVICE float operator()(float sum, GemmPosition at) const {
    return inputs_.apply(function_, sum, at);
  }

 private:
  friend auto d_views(const MultiD& epilogue) { return epilogue.inputs_.views(); }

  Function function_{};
  detail::DInputs<std::index_sequence_for<Ds...>, Ds...> inputs_{};
};

/// sum x d0 x d1 x ...
struct MultiplyAll {
  template <class... Values>
  COHORT_DEVICE float operator()(float sum, Values... values) const {
    return (sum * ... * values);
  }
};

/// activation(sum + d0 + d1 + ...), as for a bias and a residual.
template <class Activation = Identity>
struct AddAll {
  static_assert(detail::is_activation<Activation>());

  Activation activation{};

  template <class... Values>
  COHORT_DEVICE float operator()(float sum, Values... values) const {
    return activation((sum + ... + values));
  }
};

/// activation(alpha x sum + beta x d0). As in BLAS, a beta of 0 hides a NaN in d0.
template <class Activation = Identity>
struct AlphaBeta {
  static_assert(detail::is_activation<Activation>());

  float alpha = 1;
  float beta = 0;
  Activation activation{};

  COHORT_DEVICE float operator()(float sum, float d0) const {
    return activation(fmaf(alpha, sum, beta == 0 ? 0.0F : beta * d0));
  }
};

}  // namespace cohort
