// Plain words for a misused template. Each `is_` function fails a static_assert for the rule that
// is broken and then returns false, so that its caller can leave out the code that would fail as
// well.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "cohort/core/config.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/status.hpp"

/// For a function that returns whether its template arguments keep the rules.
#define COHORT_DETAIL_RULE(message, ...) \
  static_assert(__VA_ARGS__, message);   \
  if (!(__VA_ARGS__)) return false

namespace cohort {
namespace detail {

template <class T>
concept Real = std::is_same_v<T, f16> || std::is_same_v<T, bf16> || std::is_same_v<T, float>;

template <class Functor, class... Arguments>
concept FloatFunctor = std::is_class_v<Functor> && requires(const Functor& functor) {
  requires std::is_convertible_v<decltype(functor(std::declval<Arguments>()...)), float>;
};

/// The rules that hold for every kernel. The blocks that a kernel is made of state their own.
template <Config config>
constexpr bool is_buildable() {
  constexpr bool is_positive = config.tile_m > 0 && config.tile_n > 0 && config.waves_m > 0 &&
                               config.waves_n > 0 && config.stages > 0 &&
                               config.blocks_per_unit > 0;
  COHORT_DETAIL_RULE("a Config's tile, waves, stages and blocks_per_unit must all be at least 1",
                     is_positive);
  if constexpr (is_positive) {
    constexpr bool is_nvidia = config.target == Target::sm_90;
    constexpr int side = is_nvidia ? 64 : 16;
    COHORT_DETAIL_RULE(
        "a Config must give each wave a multiple of 16 x 16 of the tile, or on sm_90 each "
        "warpgroup a multiple of 64 x 64",
        config.tile_m % (side * config.waves_m) == 0 &&
            config.tile_n % (side * config.waves_n) == 0);
    COHORT_DETAIL_RULE("a Config has too many waves: a block holds at most 1024 threads",
                       multiplying_threads(config) + (is_nvidia ? 128 : 0) <= 1024);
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

// Where a call ends that no operator takes.
template <auto... pinned>
Status run(detail::Unmatched, detail::Anything = {}, detail::Anything = {}, detail::Anything = {});
template <auto... pinned>
Status plan(detail::Unmatched, detail::Anything = {});
template <auto... pinned>
std::size_t workspace_bytes(detail::Unmatched);

}  // namespace cohort
