#pragma once

#include <type_traits>

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/tile/load/nvidia/loaders.hpp"
#include "cohort/tile/mma/nvidia/mma.hpp"
#include "cohort/tile/mma/nvidia/scaled_mma.hpp"
#else
#include "cohort/tile/load/amd/loaders.hpp"
#include "cohort/tile/mma/amd/mma.hpp"
#include "cohort/tile/mma/amd/scaled_mma.hpp"
#endif

namespace cohort::detail {

/// The blocks that a configuration uses on a problem, and their places in a ring of stages.
template <Config config, class Problem>
struct Stage {
  using A = typename Problem::A;
  using B = typename Problem::B;
  static_assert(config.loader == Loader::element ||
                    (A::major != Major::any && B::major != Major::any),
                "a view whose major index is `any` needs Loader::element");

  using LoaderA = typename decltype(choose_loader<config, Problem, 0>())::type;
  using LoaderB = typename decltype(choose_loader<config, Problem, 1>())::type;
  using Accumulators = std::conditional_t<sizeof(typename A::Element) == 1,
                                          ScaledMma<config, LoaderA, LoaderB, scaling_of<Problem>>,
                                          Mma<config, LoaderA, LoaderB>>;

  static constexpr int bytes = LoaderA::Tile::bytes + LoaderB::Tile::bytes;
  static constexpr int ring_bytes = config.stages * bytes;
  static constexpr int a_step = step_elements<typename A::Element>;
  static constexpr int b_step = step_elements<typename B::Element>;

  COHORT_DEVICE static constexpr int a_offset(int slot) { return slot * bytes; }
  COHORT_DEVICE static constexpr int b_offset(int slot) {
    return (slot * bytes) + LoaderA::Tile::bytes;
  }
};

}  // namespace cohort::detail
