// Chooses the halo kernels' tile by a model of its time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>

#include "cohort/op/conv/halo/describe.hpp"
#include "cohort/op/conv/halo/tile_shapes.hpp"
#include "cohort/op/conv/halo/tile_time.hpp"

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
  int result_patches = 0;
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
      if (!halo_.is_near({0, extents, 0})) continue;
      for (const Loader loader : {Loader::vector, Loader::box}) {
        if (loader == Loader::box && !halo_.has_any_map()) continue;
        if (only != nullptr && only->loader != loader) continue;
        const Shape shape = shape_of(extents, covers[i], loader);
        if (shape.source > shared_capacity(target_) / chunk_bytes) continue;
        for (int j = 0; j < slab_count; ++j) consider(shape, slabs[j], only, best);
      }
    }
    return best;
  }

 private:
  using Extents = std::array<int, patch_axes>;

  /// The copy engine's boxes are at most 256 words wide.
  static constexpr int most_box_chunks = 128;

  // There are some hundred pairs of a shape and a slab, and a call weighs them all. What depends on
  // only one of the two is worked out once.
  struct Shape {
    Extents extents;
    double cover;
    Loader loader;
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

  [[nodiscard]] Shape shape_of(const Extents& extents, double cover, Loader loader) const {
    const HaloTile tile{0, extents, 0, loader};
    Shape shape{extents, cover, loader};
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
    return {waves, halo_.slabs({waves}), halo_.source_chunks(waves), halo_.result_chunks(waves),
            (is_hopper() ? 1 : 2) * limits_.block_threads / (waves * wave_size(target_))};
  }

  [[nodiscard]] bool is_hopper() const { return target_ == Target::sm_90; }

  void consider(const Shape& shape, const Slab& slab, const HaloTile* only, HaloGrid& best) const {
    const int capacity = shared_capacity(target_);
    const int images = shape.extents[0];
    const auto source = halo_.pitches(slab.source_chunks, shape.source_width, true);
    const auto result = halo_.pitches(slab.result_chunks, shape.result / images, false);
    const int source_bytes =
        images * halo_.image_pitch(shape.source_rows / images * source.row * chunk_bytes);
    const int result_bytes = images * halo_.image_pitch(result.row * chunk_bytes);
    if (source_bytes + result_bytes > capacity) return;
    if (shape.loader == Loader::box && source.pixel > most_box_chunks) return;
    const int threads = slab.waves * wave_size(target_);
    const int tables = (shape.source_runs.cut(slab.source_chunks, threads).count +
                        shape.result_runs.cut(slab.result_chunks, threads).count) *
                       PatchMover::run_bytes;

    const auto resident_with = [&](int bytes) {
      const int reserved = is_hopper() ? 1024 : 0;
      return std::min((capacity + reserved) / (bytes + reserved), slab.most_blocks_per_unit);
    };
    // On AMD the next patch waits in registers, and needs no stage of its own.
    const int most_stages = shape.loader == Loader::box ? most_halo_stages : 2;
    for (int stages = 1; stages <= (is_hopper() ? most_stages : 1); ++stages) {
      if (only != nullptr && only->stages != stages) continue;
      HaloGrid grid{{slab.waves, shape.extents, stages, shape.loader},
                    limits_.reads_result ? stages : 1};
      grid.shared_bytes = (stages * source_bytes) + (grid.result_patches * result_bytes) + tables +
                          (is_hopper() ? halo_ring_state_bytes : 0);
      if (grid.shared_bytes > capacity) return;
      const int most_resident = resident_with(grid.shared_bytes);
      // With a second patch, no wave waits for the store of the first.
      if (is_hopper() && !limits_.reads_result &&
          resident_with(grid.shared_bytes + result_bytes) == most_resident) {
        grid.result_patches = 2;
        grid.shared_bytes += result_bytes;
      }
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

  /// On AMD, bytes that are requested more than once cost as much as the others: halos, windows
  /// that slabs share, and each block's weights or partial gradients.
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

  [[nodiscard]] double clocks(const HaloGrid& grid, const Shape& shape, const Slab& slab,
                              double to_beat) const {
    const int units = limits_.device.compute_units;
    const int blocks = slab.count * limits_.rounds * grid.slab_blocks;
    const int turns = ceil_div(blocks, units * grid.blocks_per_unit);
    const double rounds = limits_.rounds;
    const double weights =
        slab.waves * atom_columns(target_) * halo_.conv().taps() * halo_.source().channels;
    const HaloWork work{
        .waves = slab.waves,
        .stages = grid.tile.stages,
        .resident = std::min(grid.blocks_per_unit, ceil_div(blocks, units)),
        .share = static_cast<double>(blocks) / (units * turns),
        .tiles = static_cast<double>(ceil_div(shape.tiles, grid.slab_blocks)) * turns,
        .atoms = shape.positions / (2.0 * octet_pixels * strip_rows),
        .taps = halo_.all_taps() / rounds,
        .steps = halo_.step_count() / rounds,
        .source = static_cast<double>(shape.source) * slab.source_chunks,
        .own_source = halo_.source_density() * shape.positions * slab.result_chunks,
        .result = static_cast<double>(shape.result) * slab.result_chunks,
        .cover = shape.cover,
        .slab_chunks = slab.count > 1 ? slab.result_chunks : 0,
        .result_patches = grid.result_patches,
        .partials = limits_.reads_result ? weights / rounds : 0};
    if (!is_hopper()) return amd_halo_clocks(work, to_beat);
    const bool is_boxed = shape.source_runs.columns == 0;
    return hopper_halo_clocks(work, is_boxed ? box_rates : thread_rates, to_beat);
  }

  const HaloGeometry& halo_;
  HaloLimits limits_;
  Target target_;
};

}  // namespace cohort::detail
