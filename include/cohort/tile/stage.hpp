#pragma once

#include <type_traits>

#include "cohort/tile/vendor.hpp"

namespace cohort::detail {

/// The Mma of two loaders' tiles, and the shared memory that it needs from `scratch` on.
template <Config config, class Problem, class LoaderA, class LoaderB, int scratch>
struct MmaChoice {
  using Type = std::conditional_t<sizeof(typename Problem::A::Element) == 1,
                                  ScaledMma<config, LoaderA, LoaderB, TraitsOf<Problem>::scaling>,
                                  PlainMma<config, LoaderA, LoaderB>>;
  static constexpr int scratch_bytes = 0;
};

template <Config config, class Problem, class LoaderA, class LoaderB, int scratch>
  requires(TraitsOf<Problem>::splits_tf32 && fits_split_tf32(config))
struct MmaChoice<config, Problem, LoaderA, LoaderB, scratch> {
  using Type = SplitTf32Mma<config, LoaderA, LoaderB, scratch>;
  static constexpr int scratch_bytes = split_tf32_bytes(config);
};

/// Two loaders, the Mma that reads their shared tiles, and the tiles' places in a ring of stages.
template <Config config, class Problem, class FirstLoader, class SecondLoader>
struct Stage {
  using A = typename Problem::A;
  using B = typename Problem::B;
  static_assert(config.loader == Loader::element ||
                    (A::major != Major::any && B::major != Major::any),
                "a view whose major index is `any` needs Loader::element");

  using LoaderA = FirstLoader;
  using LoaderB = SecondLoader;
  static constexpr int bytes = LoaderA::Tile::bytes + LoaderB::Tile::bytes;
  using Choice = MmaChoice<config, Problem, LoaderA, LoaderB, config.stages * bytes>;
  using Mma = typename Choice::Type;

  static constexpr int ring_bytes = (config.stages * bytes) + Choice::scratch_bytes;
  /// The elements that a K step takes from each view.
  static constexpr int a_step = step_elements<typename A::Element>;
  static constexpr int b_step = step_elements<typename B::Element>;

  COHORT_DEVICE static constexpr int a_offset(int slot) { return slot * bytes; }
  COHORT_DEVICE static constexpr int b_offset(int slot) {
    return (slot * bytes) + LoaderA::Tile::bytes;
  }
};

/// With the target's fastest loaders, for the pipelines that know how to wait for each.
template <Config config, class Problem>
using NativeStage =
    Stage<config, Problem, typename decltype(choose_loader<config, Problem, 0>())::type,
          typename decltype(choose_loader<config, Problem, 1>())::type>;

template <Config config, class View, int rows>
using ThreadLoader = std::conditional_t<
    config.loader == Loader::element, GeneralLoader<config.target, View, rows, mma_threads(config)>,
    std::conditional_t<ViewTraits<View>::is_widened,
                       WideningLoader<config.target, View, rows, mma_threads(config)>,
                       VectorLoader<config.target, View, rows, mma_threads(config)>>>;

/// With loaders that go through the registers of the threads that multiply. They work alike on
/// every target, and need no wait but a barrier.
template <Config config, class Problem>
struct RegisterStage
    : Stage<config, Problem, ThreadLoader<config, typename Problem::A, config.tile_m>,
            ThreadLoader<config, typename Problem::B, config.tile_n>> {
  // With Loader::box the host accepts lines of any length, which only TMA and TDM can load.
  static_assert(config.loader != Loader::box, "RegisterStage needs Loader::vector or element");

  static constexpr int threads = mma_threads(config);
};

}  // namespace cohort::detail
