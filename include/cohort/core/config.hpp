#pragma once

#include <cstdint>

#include "cohort/core/macros.hpp"
#include "cohort/core/target.hpp"

namespace cohort {

/// How operands reach shared memory.
enum class Loader : std::uint8_t {
  box,      ///< The DMA engine (TMA, TDM) for views that offer a box, otherwise as `vector`.
  vector,   ///< 16 bytes a lane. Needs aligned operands.
  element,  ///< One element at a time. Takes any size, stride and alignment.
};

constexpr const char* name(Loader loader) {
  constexpr const char* names[] = {"box", "vector", "element"};
  return names[static_cast<int>(loader)];
}

/// Every compile-time choice of a tiled kernel. A K step is always 128 bytes deep.
struct Config {
  Target target;
  int tile_m;
  int tile_n;
  /// The grid of waves that multiply a tile. On sm_90 it counts warpgroups.
  int waves_m;
  int waves_n;
  /// K steps held in shared memory at once.
  int stages;
  Loader loader;
  /// Blocks that a persistent launch puts on each compute unit.
  int blocks_per_unit = 1;

  friend constexpr bool operator==(const Config&, const Config&) = default;
};

namespace detail {

inline constexpr int step_bytes = 128;

template <class T>
inline constexpr int step_elements = step_bytes / static_cast<int>(sizeof(T));

/// Threads that execute one matrix instruction together.
COHORT_HOST_DEVICE constexpr int team_size(Target target) {
  return target == Target::sm_90 ? 128 : wave_size(target);
}

COHORT_HOST_DEVICE constexpr int multiplying_threads(Config config) {
  return config.waves_m * config.waves_n * team_size(config.target);
}

}  // namespace detail
}  // namespace cohort
