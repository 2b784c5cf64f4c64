// Sizes and launches the tiled kernel for any Problem.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/checks.hpp"
#include "cohort/kernel/add_partials.hpp"
#include "cohort/kernel/tiled.hpp"
#include "cohort/runtime/device.hpp"
#include "cohort/runtime/launch.hpp"

namespace cohort::detail {

/// Larger grids loop: AMD counts a grid's threads in 32 bits.
inline constexpr int most_blocks = 1 << 21;

/// For a kernel whose threads loop over `items`.
inline int blocks_for(std::int64_t items, int threads) {
  return static_cast<int>(
      lesser<std::int64_t>(ceil_div<std::int64_t>(items, threads), most_blocks));
}

struct TileGrid {
  std::int64_t tiles = 0;  ///< At most; Problem::find knows how many there are.
  int slices = 1;
  bool persistent = true;
  /// On sm_90: tiles 2 i and 2 i + 1 have the same depth and share an operand, which is loaded
  /// once.
  bool twins = false;

  Status check() const {
    if (tiles <= max_extent / slices) return {};
    return invalid("tiles = ", tiles, ": with K in ", slices, " parts, a launch takes at most ",
                   max_extent / slices);
  }

  [[nodiscard]] std::size_t partial_bytes(const Config& config) const {
    return static_cast<std::size_t>(tiles * slices * config.tile_m * config.tile_n) * sizeof(float);
  }
};

inline Status check_target(const Config& config, const Device& device) {
  if (config.target == device.target) return {};
  return invalid("config.target = ", name(config.target), ": the device is ", name(device.target));
}

/// Leaves the sums in `partials` unless that is null.
template <Config config, class Problem>
Status launch_products(const typename Problem::Params& problem, TileGrid grid, float* partials,
                       const Device& device, Stream stream) {
  const auto items = static_cast<int>(grid.tiles * grid.slices);
  const int room = grid.persistent ? device.compute_units * config.blocks_per_unit : most_blocks;
  const int blocks = lesser(items, grid.twins ? greater(room & ~1, 2) : room);
  using Kernel = TiledKernel<config, Problem>;
  return launch<Kernel>({problem, {partials, FastDivisor(grid.slices)}, items}, blocks, stream,
                        Kernel::shared_bytes, Kernel::threads, grid.twins);
}

template <class Problem>
Status launch_totals(const typename Problem::Params& problem, TileShape shape, TileGrid grid,
                     float* partials, Stream stream) {
  using Kernel = AddPartials<Problem>;
  const auto tiles = static_cast<int>(grid.tiles);
  // Few enough blocks that stepping past the last tile stays within an int.
  const int blocks = lesser(tiles, 1 << 12) * Kernel::parts(shape);
  return launch<Kernel>({problem, {partials, FastDivisor(grid.slices)}, shape, tiles}, blocks,
                        stream);
}

}  // namespace cohort::detail
