#pragma once

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/tile/nvidia_loaders.hpp"
#include "cohort/tile/nvidia_multiply.hpp"
#else
#include "cohort/tile/amd_loaders.hpp"
#include "cohort/tile/amd_multiply.hpp"
#endif

namespace cohort::detail {

/// The blocks that a configuration uses on two views, and their places in a ring of stages.
template <Config config, class A, class B>
struct Stage {
  static_assert(config.loader == Loader::element ||
                    (A::major != Major::any && B::major != Major::any),
                "a view whose major index is `any` needs Loader::element");

  using LoaderA = typename decltype(choose_loader<config, A, B, 0>())::type;
  using LoaderB = typename decltype(choose_loader<config, B, A, 1>())::type;
  using Sums = Multiply<config, typename LoaderA::Tile, typename LoaderB::Tile>;

  static constexpr int bytes = LoaderA::Tile::bytes + LoaderB::Tile::bytes;
  static constexpr int ring_bytes = config.stages * bytes;

  COHORT_DEVICE static constexpr int a_offset(int slot) { return slot * bytes; }
  COHORT_DEVICE static constexpr int b_offset(int slot) {
    return (slot * bytes) + LoaderA::Tile::bytes;
  }
};

}  // namespace cohort::detail
