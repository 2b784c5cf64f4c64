// Plain words for a misused template. Each `is_` function asserts its rules and returns true. Its
// caller asks in a constant expression, so that a broken rule is the first error.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "cohort/core/config.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/status.hpp"

namespace cohort {
namespace detail {

template <class T>
concept Real = std::is_same_v<T, f16> || std::is_same_v<T, bf16> || std::is_same_v<T, float>;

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

/// The rules that hold for every kernel. The blocks that a kernel is made of state their own.
template <Config config>
constexpr bool is_buildable() {
  constexpr bool is_positive = config.tile_m > 0 && config.tile_n > 0 && config.waves_m > 0 &&
                               config.waves_n > 0 && config.stages > 0 &&
                               config.blocks_per_unit > 0;
  static_assert(is_positive,
                "a Config's tile, waves, stages and blocks_per_unit must all be at least 1");
  if constexpr (is_positive) {
    constexpr bool is_nvidia = config.target == Target::sm_90;
    constexpr int side = is_nvidia ? 64 : 16;
    static_assert(
        config.tile_m % (side * config.waves_m) == 0 &&
            config.tile_n % (side * config.waves_n) == 0,
        "a Config must give each wave a multiple of 16 x 16 of the tile, or on sm_90 each "
        "warpgroup a multiple of 64 x 64");
    static_assert(multiplying_threads(config) + (is_nvidia ? 128 : 0) <= 1024,
                  "a Config has too many waves: a block holds at most 1024 threads");
    static_assert(config.target != Target::gfx1250 || config.loader != Loader::box ||
                      config.waves_m * config.waves_n % 2 == 0,
                  "on gfx1250 Loader::box needs an even number of waves: half load A, half B");
  }
  return true;
}

template <class T>
inline constexpr bool never = false;

/// Converting to it is the worst match that there is, so a valid call never comes here.
struct Unmatched {
  template <class T>
  Unmatched(const T& /*first*/) {
    static_assert(never<T>,
                  "no operator takes these arguments. Pass the operator itself and include its "
                  "header. A GEMM, a convolution or a Route has run(op, workspace, stream) and "
                  "workspace_bytes(op); the others have run(op, stream). Only a GEMM has "
                  "plan(op, Plan&), and only a convolution plan(op, ConvPlan&)");
  }
};

struct Anything {
  template <class... T>
  Anything(const T&... /*parts*/) {}
};

}  // namespace detail

// Where a call ends that no operator takes. So a requires-expression finds every call well-formed.
template <auto... pinned>
Status run(detail::Unmatched, detail::Anything = {}, detail::Anything = {}, detail::Anything = {});
template <auto... pinned>
Status plan(detail::Unmatched, detail::Anything = {});
template <auto... pinned>
std::size_t workspace_bytes(detail::Unmatched);

}  // namespace cohort
