#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/epilogue/activation.hpp"
#include "cohort/epilogue/functor.hpp"

namespace cohort {

/// activation(sum + bias + residual), in fp32. A null pointer leaves its term out.
template <class T, class Activation = Identity>
struct BiasResidualActivation {
  static_assert(detail::Real<T>, "a bias and a residual are cohort::f16, cohort::bf16 or float");
  static_assert(detail::is_activation<Activation>());

  /// One for each channel of the result, counted over all groups.
  const T* bias = nullptr;
  /// With the result's strides. It may be the result's own memory.
  const T* residual = nullptr;
  Activation activation{};

  COHORT_DEVICE float operator()(float sum, const ConvPosition& at) const {
    if (bias != nullptr) sum += detail::widen(detail::global_load(bias + at.channel));
    if (residual != nullptr) sum += detail::widen(detail::global_load(residual + at.offset));
    return activation(sum);
  }
};

}  // namespace cohort
