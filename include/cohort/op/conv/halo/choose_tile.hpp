// Chooses the halo kernels' tile by a model of its time.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "cohort/op/choose_config.hpp"
#include "cohort/op/conv/halo/describe.hpp"

namespace cohort::detail {

struct HaloLimits {
  Device device;
  int block_threads;  ///< As many as the kernel's registers allow.
  int rounds;         ///< Blocks that go through the same tiles.
  int most_slab_blocks;
  bool reads_result;
};

/// A tile, and how it fills the device.
struct HaloGrid {
  HaloTile tile;
  int shared_bytes = 0;
  int blocks_per_unit = 0;
  int slab_blocks = 0;  ///< The blocks that share a slab's tiles.
  double clocks = unfit;
};

class HaloTileChooser {
 public:
  HaloTileChooser(const HaloGeometry& halo, const HaloLimits& limits)
      : halo_(halo), limits_(limits), target_(limits.device.target) {}

  /// Its `clocks` are `unfit` if no tile fits.
  [[nodiscard]] HaloGrid best() const {
    constexpr Extents shapes[] = {{1, 1, 14, 8}, {1, 1, 7, 16},  {2, 1, 7, 8},  {1, 2, 7, 8},
                                  {1, 1, 28, 8}, {1, 1, 14, 16}, {1, 1, 7, 32}, {4, 1, 7, 8},
                                  {1, 4, 7, 8},  {1, 2, 14, 8},  {1, 1, 21, 16}};
    double best_cover = 0;
    for (const Extents& extents : shapes) best_cover = std::max(best_cover, cover(extents));
    HaloGrid best;
    for (const Extents& extents : shapes) {
      if (cover(extents) < 0.75 * best_cover) continue;
      const int most_waves = std::min(limits_.block_threads / wave_size(target_), halo_.atoms());
      for (int waves = 1; waves <= most_waves; ++waves) {
        // The last slab should not leave many waves idle.
        if (round_up(halo_.atoms(), waves) - halo_.atoms() > 1 + (halo_.atoms() / 16)) continue;
        consider({waves, extents, 1}, best);
      }
    }
    return best;
  }

 private:
  using Extents = std::array<int, patch_axes>;

  /// The share of all tiles' positions that exist; 0 if the octets do not make whole atoms.
  [[nodiscard]] double cover(const Extents& extents) const {
    double share = 1;
    int positions = 1;
    for (int i = 0; i < patch_axes; ++i) {
      share *= static_cast<double>(halo_.positions(i)) / round_up(halo_.positions(i), extents[i]);
      positions *= extents[i];
    }
    const int atom_octets = limits_.reads_result ? atom_chunks(target_) : 2;
    return positions % (atom_octets * octet_pixels * strip_rows) == 0 ? share : 0;
  }

  struct Volume {
    int source = 1;  ///< Pixels, and then chunks.
    int result = 1;
    int positions = 1;
    int tiles = 1;
  };

  void consider(HaloTile tile, HaloGrid& best) const {
    Volume volume;
    for (int i = 0; i < patch_axes; ++i) {
      volume.source *= halo_.source_extent(tile, i);
      volume.result *= halo_.result_extent(tile, i);
      volume.positions *= tile.extents[i];
      volume.tiles *= ceil_div(halo_.positions(i), tile.extents[i]);
    }
    const int capacity = shared_capacity(target_);
    if (volume.source > capacity / chunk_bytes || !halo_.is_near(tile)) return;
    const int source_chunks = halo_.source_chunks(tile.waves);
    const int result_chunks = halo_.result_chunks(tile.waves);
    const int source_bytes = volume.source * (source_chunks | 1) * chunk_bytes;
    const int result_bytes = volume.result * (result_chunks | 1) * chunk_bytes;
    const int tables = (halo_.runs(tile, true, source_chunks).count +
                        halo_.runs(tile, false, result_chunks).count) *
                       PatchMover::run_bytes;
    volume.source *= source_chunks;
    volume.result *= result_chunks;

    // On AMD the loads pass through registers, so only other blocks can hide them.
    const bool is_hopper = target_ == Target::sm_90;
    for (; tile.stages <= (is_hopper ? 2 : 1); ++tile.stages) {
      HaloGrid grid{tile, (tile.stages * source_bytes) +
                              ((limits_.reads_result ? tile.stages : 1) * result_bytes) + tables};
      if (grid.shared_bytes > capacity) return;
      const int reserved = is_hopper ? 1024 : 0;
      grid.blocks_per_unit =
          std::min((capacity + reserved) / (grid.shared_bytes + reserved),
                   (is_hopper ? 1 : 2) * limits_.block_threads / (tile.waves * wave_size(target_)));
      const int room = limits_.device.compute_units * grid.blocks_per_unit;
      const int most =
          std::clamp(room / halo_.slabs(tile) / limits_.rounds, 1, limits_.most_slab_blocks);
      grid.slab_blocks = ceil_div(volume.tiles, ceil_div(volume.tiles, most));
      grid.clocks = clocks(grid, volume);
      if (grid.clocks < best.clocks) best = grid;
    }
  }

  /// A unit's blocks each take a tile in the time of the slowest of three things: issuing their
  /// instructions, moving their bytes, and one block's chain of latencies. The constants are
  /// clocks, fitted to an H100.
  [[nodiscard]] double clocks(const HaloGrid& grid, const Volume& volume) const {
    const HaloTile& tile = grid.tile;
    const int units = limits_.device.compute_units;
    const int blocks = halo_.slabs(tile) * limits_.rounds * grid.slab_blocks;
    const int resident = std::min(grid.blocks_per_unit, ceil_div(blocks, units));
    const int turns = ceil_div(blocks, units * grid.blocks_per_unit);
    const double chunks = volume.source + volume.result;
    const double taps = static_cast<double>(halo_.all_taps()) / limits_.rounds;
    const double steps = static_cast<double>(halo_.step_count()) / limits_.rounds;

    const double atoms = volume.positions / (2.0 * octet_pixels * strip_rows);
    const double wave_work = (atoms * ((38 * taps) + (108 * steps))) + (0.61 * chunks / tile.waves);
    const double issue = ceil_div(resident * tile.waves, 4) * wave_work;

    // Slabs that are narrow, or that end inside a sector, waste bandwidth. So does a single stage,
    // during whose arithmetic nothing loads.
    const int slab_chunks = halo_.result_chunks(tile.waves);
    const bool is_cut = halo_.slabs(tile) > 1;
    const double waste = is_cut ? (0.82 / slab_chunks) + (slab_chunks % 2 == 0 ? 0 : 0.19) : 0;
    const double own_source = halo_.source_density() * volume.positions * slab_chunks;
    const double new_chunks = (own_source + volume.result) * cover(tile.extents);
    const double split_lines = is_cut && slab_chunks % 4 != 0 ? 0.135 * volume.source : 0;
    const double loaded = limits_.reads_result ? chunks : volume.source;
    const double awaited = tile.stages == 1 ? loaded : 0;
    const double memory =
        ((1.09 * new_chunks * (1 + waste)) + split_lines + (0.094 * awaited * loaded / chunks)) *
        blocks / (units * turns);

    const double latency = (1.82 * wave_work) + (0.034 * issue / resident) + (163 * tile.waves) +
                           (0.58 * awaited) + 80;

    const auto cube = [](double value) { return value * value * value; };
    const double ending = limits_.reads_result ? 60 * resident * tile.waves * taps : 0;
    return (ceil_div(volume.tiles, grid.slab_blocks) *
            std::cbrt(cube(issue) + cube(memory) + cube(latency)) * turns) +
           ending;
  }

  const HaloGeometry& halo_;
  HaloLimits limits_;
  Target target_;
};

}  // namespace cohort::detail
