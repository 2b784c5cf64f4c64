// The rules for a functor on single results. Each `is_` function asserts its rules and returns
// true. Its caller asks in a constant expression, so that a broken rule is the first error.
#pragma once

#include <type_traits>
#include <utility>

#include "cohort/core/half.hpp"
#include "cohort/core/position.hpp"
#include "cohort/core/status.hpp"

namespace cohort {

/// The epilogue functor that changes nothing.
struct PassThrough {
  template <class Position>
  COHORT_HOST_DEVICE constexpr float operator()(float value, const Position& /*position*/) const {
    return value;
  }
};

namespace detail {

/// nvcc's host pass sees a __device__ lambda as an object that takes any arguments unless it is
/// const. The device pass checks the lambda itself.
template <class Functor>
concept LambdaStandIn = requires(Functor& functor) {
  functor();
  functor(Status());
};

template <class Functor, class... Arguments>
concept FloatFunctor =
    std::is_class_v<Functor> && (requires(const Functor& functor) {
      requires std::is_convertible_v<decltype(functor(std::declval<Arguments>()...)), float>;
    } || LambdaStandIn<Functor>);

template <class Epilogue, class Position>
constexpr bool is_epilogue() {
  static_assert(
      FloatFunctor<Epilogue, float, Position>,
      "an epilogue is an object with 'COHORT_DEVICE float operator()(float sum, Position at) "
      "const', where Position is GemmPosition for a GEMM and ConvPosition for a convolution. For "
      "an activation alone, use MultiD(AddAll<Relu>{}) or BiasResidualActivation<T, Relu>{}");
  static_assert(std::is_trivially_copyable_v<Epilogue>,
                "the epilogue is copied to the GPU, so it must be trivially copyable");
  if constexpr (requires(const Epilogue& epilogue) { epilogue.check(); }) {
    static_assert(std::is_convertible_v<decltype(std::declval<const Epilogue&>().check()), Status>,
                  "an epilogue's check() must return a cohort::Status");
  }
  return true;
}

template <class Activation>
constexpr bool is_activation() {
  static_assert(FloatFunctor<Activation, float>,
                "an activation is an object with 'COHORT_DEVICE float operator()(float) const'");
  return true;
}

}  // namespace detail

}  // namespace cohort
