// Chooses the halo kernels' tile by a model of its time.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <iterator>

#include "cohort/op/choose_config.hpp"
#include "cohort/op/conv/halo/describe.hpp"
#include "cohort/op/conv/halo/tile_shapes.hpp"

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
  double cost = unfit;  ///< What ranks the tiles: the clocks, and those of surplus bytes.
};

class HaloTileChooser {
 public:
  HaloTileChooser(const HaloGeometry& halo, const HaloLimits& limits)
      : halo_(halo), limits_(limits), target_(limits.device.target) {}

  /// Among the candidates, or those that equal `only`. Its `clocks` are `unfit` if none fits.
  [[nodiscard]] HaloGrid best(const HaloTile* only = nullptr) const {
    double covers[std::size(halo_tile_shapes)];
    std::ranges::transform(halo_tile_shapes, covers,
                           [&](const auto& shape) { return cover(shape); });
    const double best_cover = std::ranges::max(covers);

    Slab slabs[most_halo_waves];
    int slab_count = 0;
    const int atoms = halo_.atoms();
    const int most_waves =
        std::min({limits_.block_threads / wave_size(target_), atoms, most_halo_waves});
    for (int waves = 1; waves <= most_waves; ++waves) {
      if (only != nullptr && only->waves != waves) continue;
      // The last slab should not leave many waves idle.
      if (round_up(atoms, waves) - atoms <= 1 + (atoms / 16)) slabs[slab_count++] = slab_of(waves);
    }

    HaloGrid best;
    for (std::size_t i = 0; i < std::size(halo_tile_shapes); ++i) {
      const Extents& extents = halo_tile_shapes[i];
      if (covers[i] < 0.75 * best_cover || (only != nullptr && only->extents != extents)) continue;
      const Shape shape = shape_of(extents, covers[i]);
      if (shape.source > shared_capacity(target_) / chunk_bytes) continue;
      if (!halo_.is_near({0, extents, 0})) continue;
      for (int j = 0; j < slab_count; ++j) consider(shape, slabs[j], only, best);
    }
    return best;
  }

 private:
  using Extents = std::array<int, patch_axes>;

  // There are some hundred pairs of a shape and a slab, and a call weighs them all. What depends on
  // only one of the two is worked out once.
  struct Shape {
    Extents extents;
    double cover;
    int source = 1;  ///< Pixels.
    int result = 1;
    int positions = 1;
    int tiles = 1;
    int source_width = 0;
    int source_rows = 0;
    HaloGeometry::RunSource source_runs{};
    HaloGeometry::RunSource result_runs{};
  };

  struct Slab {
    int waves;
    int count;
    int source_chunks;  ///< Of a pixel.
    int result_chunks;
    int most_blocks_per_unit;
    /// Slabs that are narrow, or that end inside a sector, waste bandwidth.
    double waste;
  };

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

  [[nodiscard]] Shape shape_of(const Extents& extents, double cover) const {
    const HaloTile tile{0, extents, 0};
    Shape shape{extents, cover};
    for (int i = 0; i < patch_axes; ++i) {
      shape.source *= halo_.source_extent(tile, i);
      shape.result *= halo_.result_extent(tile, i);
      shape.positions *= extents[i];
      shape.tiles *= ceil_div(halo_.positions(i), extents[i]);
    }
    shape.source_width = halo_.source_extent(tile, patch_axes - 1);
    shape.source_rows = shape.source / shape.source_width;
    shape.source_runs = halo_.run_source(tile, true);
    shape.result_runs = halo_.run_source(tile, false);
    return shape;
  }

  [[nodiscard]] Slab slab_of(int waves) const {
    const int count = halo_.slabs({waves});
    const int chunks = halo_.result_chunks(waves);
    return {waves,
            count,
            halo_.source_chunks(waves),
            chunks,
            (is_hopper() ? 1 : 2) * limits_.block_threads / (waves * wave_size(target_)),
            count > 1 ? (0.82 / chunks) + (chunks % 2 == 0 ? 0 : 0.19) : 0};
  }

  [[nodiscard]] bool is_hopper() const { return target_ == Target::sm_90; }

  void consider(const Shape& shape, const Slab& slab, const HaloTile* only, HaloGrid& best) const {
    const int capacity = shared_capacity(target_);
    const int source_bytes = shape.source_rows *
                             halo_.pitches(slab.source_chunks, shape.source_width, true).row *
                             chunk_bytes;
    const int result_bytes =
        halo_.pitches(slab.result_chunks, shape.result, false).row * chunk_bytes;
    if (source_bytes + result_bytes > capacity) return;
    const int threads = slab.waves * wave_size(target_);
    const int tables = (shape.source_runs.cut(slab.source_chunks, threads).count +
                        shape.result_runs.cut(slab.result_chunks, threads).count) *
                       PatchMover::run_bytes;

    // On AMD the next patch waits in registers, and needs no stage of its own.
    for (int stages = 1; stages <= (is_hopper() ? most_halo_stages : 1); ++stages) {
      if (only != nullptr && only->stages != stages) continue;
      HaloGrid grid{
          {slab.waves, shape.extents, stages},
          (stages * source_bytes) + ((limits_.reads_result ? stages : 1) * result_bytes) + tables};
      if (grid.shared_bytes > capacity) return;
      const int reserved = is_hopper() ? 1024 : 0;
      const int most_resident = std::min((capacity + reserved) / (grid.shared_bytes + reserved),
                                         slab.most_blocks_per_unit);
      // Each block reads its weights or writes its gradients, so fewer may be better.
      for (int resident = most_resident; resident >= (is_hopper() ? most_resident : 1);
           --resident) {
        grid.blocks_per_unit = resident;
        const int room = limits_.device.compute_units * resident;
        const int most =
            std::clamp(room / (slab.count * limits_.rounds), 1, limits_.most_slab_blocks);
        grid.slab_blocks = ceil_div(shape.tiles, ceil_div(shape.tiles, most));
        grid.clocks = clocks(grid, shape, slab, best.cost);
        grid.cost = grid.clocks + surplus_clocks(grid, shape, slab);
        if (grid.cost < best.cost) best = grid;
      }
    }
  }

  /// The fitted model all but ignores bytes that are requested more than once. That cannot be
  /// checked for AMD, so there they cost as much as the others: halos, windows that slabs share,
  /// and each block's weights or partial gradients.
  [[nodiscard]] double surplus_clocks(const HaloGrid& grid, const Shape& shape,
                                      const Slab& slab) const {
    if (is_hopper()) return 0;
    const double own_source = halo_.source_density() * shape.positions * slab.result_chunks;
    const double source = (shape.source * slab.source_chunks) - own_source;
    const int columns = slab.waves * atom_columns(target_);
    // Partials are fp32, and are written and read.
    const double filter = limits_.reads_result ? 8.0 * columns * halo_.conv().taps() *
                                                     halo_.source().channels / chunk_bytes
                                               : columns * atom_chunks(target_) * halo_.all_taps();
    return ((source * shape.tiles * shape.cover * limits_.rounds) + (filter * grid.slab_blocks)) *
           slab.count / limits_.device.compute_units;
  }

  /// A unit's blocks each take a tile in the time of the slowest of three things: issuing their
  /// instructions, moving their bytes, and one block's chain of latencies. The constants are
  /// clocks, fitted to an H100. What is well above `to_beat` may be given as `unfit`.
  [[nodiscard]] double clocks(const HaloGrid& grid, const Shape& shape, const Slab& slab,
                              double to_beat) const {
    const HaloTile& tile = grid.tile;
    const int units = limits_.device.compute_units;
    const int blocks = slab.count * limits_.rounds * grid.slab_blocks;
    const int resident = std::min(grid.blocks_per_unit, ceil_div(blocks, units));
    const int turns = ceil_div(blocks, units * grid.blocks_per_unit);
    const int source = shape.source * slab.source_chunks;
    const int result = shape.result * slab.result_chunks;
    const double chunks = source + result;
    const double taps = static_cast<double>(halo_.all_taps()) / limits_.rounds;
    const double steps = static_cast<double>(halo_.step_count()) / limits_.rounds;

    const double atoms = shape.positions / (2.0 * octet_pixels * strip_rows);
    const double wave_work = (atoms * ((38 * taps) + (108 * steps))) + (0.61 * chunks / tile.waves);
    const double issue = ceil_div(resident * tile.waves, 4) * wave_work;

    // A single stage wastes bandwidth too, as nothing loads during its arithmetic.
    const double own_source = halo_.source_density() * shape.positions * slab.result_chunks;
    const double new_chunks = (own_source + result) * shape.cover;
    const double split_lines = slab.count > 1 && slab.result_chunks % 4 != 0 ? 0.135 * source : 0;
    const double loaded = limits_.reads_result ? chunks : source;
    const double awaited = tile.stages == 1 ? loaded : 0;
    const double memory = ((1.09 * new_chunks * (1 + slab.waste)) + split_lines +
                           (0.094 * awaited * loaded / chunks)) *
                          blocks / (units * turns);

    const double latency = (1.82 * wave_work) + (0.034 * issue / resident) + (163 * tile.waves) +
                           (0.58 * awaited) + 80;

    const auto cube = [](double value) { return value * value * value; };
    const double ending = limits_.reads_result ? 60 * resident * tile.waves * taps : 0;
    const double cubes = cube(issue) + cube(memory) + cube(latency);
    const double tiles = ceil_div(shape.tiles, grid.slab_blocks);
    // The root would cost as much as all of the above.
    if (cubes * cube(tiles * turns) > cube((1.001 * to_beat) - ending)) return unfit;
    return (tiles * std::cbrt(cubes) * turns) + ending;
  }

  const HaloGeometry& halo_;
  HaloLimits limits_;
  Target target_;
};

}  // namespace cohort::detail
