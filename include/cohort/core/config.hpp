#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/macros.hpp"
#include "cohort/core/target.hpp"

namespace cohort {

struct fp4x2;

/// How operands reach shared memory.
enum class Loader : std::uint8_t {
  box,      ///< TMA or TDM for the views that allow it, otherwise as `vector`.
  vector,   ///< 16 bytes a lane. Needs aligned operands.
  element,  ///< One element at a time. Takes any size, stride and alignment.
  /// For a GEMM of few rows: B goes straight to registers. Needs aligned operands along K.
  stream,
};

constexpr const char* name(Loader loader) {
  constexpr const char* names[] = {"box", "vector", "element", "stream"};
  return names[static_cast<int>(loader)];
}

/// How a block's waves order their loads and products.
enum class MainLoop : std::uint8_t {
  plain,          ///< On AMD all waves load, then all multiply. On sm_90 a producer loads.
  ping_pong,      ///< gfx942 and gfx950: half the waves multiply while the others load.
  split_barrier,  ///< gfx1250: waves multiply between signalling a barrier and waiting for it.
};

constexpr const char* name(MainLoop main_loop) {
  constexpr const char* names[] = {"plain", "ping_pong", "split_barrier"};
  return names[static_cast<int>(main_loop)];
}

/// Every compile-time choice of a tiled kernel. A K step is 128 bytes deep, or 64 of fp4.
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
  MainLoop main_loop = MainLoop::plain;

  friend constexpr bool operator==(const Config&, const Config&) = default;
};

namespace detail {

inline constexpr int step_bytes = 128;

/// A K step of fp4 has as many values as one of fp8, so its lines are half as long.
template <class T>
inline constexpr int line_bytes = std::is_same_v<T, fp4x2> ? step_bytes / 2 : step_bytes;

template <class T>
inline constexpr int step_elements = line_bytes<T> / static_cast<int>(sizeof(T));

/// A block's threads under Loader::stream. Its waves that `waves_n` leaves over split K.
inline constexpr int stream_threads = 256;

/// Threads that execute one matrix instruction together.
COHORT_HOST_DEVICE constexpr int mma_group_size(Target target) {
  return target == Target::sm_90 ? 128 : wave_size(target);
}

COHORT_HOST_DEVICE constexpr int mma_threads(Config config) {
  return config.waves_m * config.waves_n * mma_group_size(config.target);
}

/// Whether each wave's share of B is all gates or all values, when TDM copies that many `sides`.
COHORT_HOST_DEVICE constexpr bool splits_pairs(Config config, int pair_rows, int sides) {
  return pair_rows % (config.tile_n * sides / (config.waves_m * config.waves_n)) == 0;
}

/// sm_90's three warpgroups start with 168 registers a thread, too few beside 128 accumulators. The
/// producer must give some to the consumers, and little is left for anything else.
COHORT_HOST_DEVICE constexpr bool has_few_registers(Config config) {
  return config.target == Target::sm_90 && mma_threads(config) == 256 &&
         config.tile_m * config.tile_n > 128 * 128;
}

/// Whether SplitTf32Mma takes this tile. Larger ones have no registers for a step's products.
constexpr bool fits_split_tf32(Config config) {
  const int columns = config.tile_n / config.waves_n;
  const int warpgroups = config.waves_m * config.waves_n;
  return config.target == Target::sm_90 && config.tile_m == 64 * config.waves_m &&
         (warpgroups == 1 || warpgroups == 2 || warpgroups == 4) &&
         (columns == 64 || columns == 128);
}

/// Its shared memory beside the stages: the two parts of B, for two steps.
constexpr int split_tf32_bytes(Config config) { return 4 * config.tile_n * step_bytes; }

}  // namespace detail
}  // namespace cohort
