// Chooses the halo kernels' tile by a model of its time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>

#include "cohort/op/conv/algorithm/halo/geometry.hpp"
#include "cohort/op/conv/algorithm/halo/tile_shapes.hpp"
#include "cohort/op/conv/algorithm/halo/tile_time.hpp"

namespace cohort::detail {

struct HaloLimits {
  Device device;
  int block_threads;  ///< As many as the kernel's registers allow.
  int rounds;         ///< Blocks that go through the same tiles.
  int most_splits;
  bool reads_result;
};

/// Shared memory holds too few patches to give every SIMD two waves that each have channels of
/// their own. So in AMD's backward-weight, a block has room for at least this many on the same
/// channels.
constexpr int least_shares(Target target, bool reads_result) {
  return reads_result && target != Target::sm_90 ? 2 : 1;
}

/// A tile, and how it fills the device.
struct HaloGrid {
  HaloTile tile;
  int result_patches = 0;
  int shared_bytes = 0;
  int blocks_per_unit = 0;
  int splits = 0;  ///< The thread blocks that share a channel block's tiles.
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

    BlockWidth channel_blocks[most_halo_waves];
    int channel_block_count = 0;
    const int atoms = halo_.atoms();
    const int most_waves = std::min(
        {block_waves() / least_shares(target_, limits_.reads_result), atoms, most_halo_waves});
    for (int waves = 1; waves <= most_waves; ++waves) {
      if (only != nullptr && only->waves != waves) continue;
      // The last channel block should not leave many waves idle.
      if (round_up(atoms, waves) - atoms <= 1 + (atoms / 16))
        channel_blocks[channel_block_count++] = channel_block_of(waves);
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
        for (int j = 0; j < channel_block_count; ++j)
          consider(shape, channel_blocks[j], only, best);
      }
    }
    return best;
  }

 private:
  using Extents = std::array<int, patch_axes>;

  /// TMA's boxes are at most 256 words wide.
  static constexpr int most_box_chunks = 128;

  // There are some hundred pairs of a shape and a channel block width, and a call weighs them all.
  // What depends on only one of the two is worked out once.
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
    HaloGeometry::SegmentSource source_segments{};
    HaloGeometry::SegmentSource result_segments{};
  };

  struct BlockWidth {
    int waves;
    int count;
    int source_chunks;  ///< Of a pixel.
    int result_chunks;
    int most_blocks_per_unit;
    int shares;
  };

  /// The share of all tiles' positions that exist; 0 if the pixel groups do not make whole atoms.
  [[nodiscard]] double cover(const Extents& extents) const {
    double share = 1;
    int positions = 1;
    for (int i = 0; i < patch_axes; ++i) {
      share *= static_cast<double>(halo_.positions(i)) / round_up(halo_.positions(i), extents[i]);
      positions *= extents[i];
    }
    const int atom_pixel_groups = limits_.reads_result ? atom_chunks(target_) : 2;
    return positions % (atom_pixel_groups * pixel_group_width * row_tile_height) == 0 ? share : 0;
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
    shape.source_segments = halo_.segment_source(tile, true);
    shape.result_segments = halo_.segment_source(tile, false);
    return shape;
  }

  [[nodiscard]] BlockWidth channel_block_of(int waves) const {
    const int steps = ceil_div(halo_.step_count(), limits_.rounds);
    const int room = least_shares(target_, limits_.reads_result) == 1 ? 1 : block_waves() / waves;
    const int shares = ceil_div(steps, ceil_div(steps, room));
    const int unit_threads = is_hopper() ? limits_.block_threads : 512;
    return {waves,
            halo_.channel_blocks({waves}),
            halo_.source_chunks(waves),
            halo_.result_chunks(waves),
            unit_threads / (waves * shares * wave_size(target_)),
            shares};
  }

  [[nodiscard]] int block_waves() const { return limits_.block_threads / wave_size(target_); }

  [[nodiscard]] bool is_hopper() const { return target_ == Target::sm_90; }

  void consider(const Shape& shape, const BlockWidth& channel_block, const HaloTile* only,
                HaloGrid& best) const {
    const int capacity = shared_capacity(target_);
    const int images = shape.extents[0];
    const auto source = halo_.pitches(channel_block.source_chunks, shape.source_width, true);
    const auto result = halo_.pitches(channel_block.result_chunks, shape.result / images, false);
    const int source_bytes =
        images * halo_.image_pitch(shape.source_rows / images * source.row * chunk_bytes);
    const int result_bytes = images * halo_.image_pitch(result.row * chunk_bytes);
    if (source_bytes + result_bytes > capacity) return;
    if (shape.loader == Loader::box && source.pixel > most_box_chunks) return;
    const int threads = channel_block.waves * channel_block.shares * wave_size(target_);
    const int tables = (shape.source_segments.cut(channel_block.source_chunks, threads).count +
                        shape.result_segments.cut(channel_block.result_chunks, threads).count) *
                       PatchMover::segment_bytes;

    const auto resident_with = [&](int bytes) {
      return std::min(blocks_that_fit(target_, bytes), channel_block.most_blocks_per_unit);
    };
    // On AMD the next patch waits in registers, and needs no stage of its own.
    const int most_stages = shape.loader == Loader::box ? most_halo_stages : 2;
    for (int stages = 1; stages <= (is_hopper() ? most_stages : 1); ++stages) {
      if (only != nullptr && only->stages != stages) continue;
      HaloGrid grid{
          {channel_block.waves, shape.extents, stages, shape.loader, channel_block.shares},
          limits_.reads_result ? stages : 1};
      grid.shared_bytes = (stages * source_bytes) + (grid.result_patches * result_bytes) + tables +
                          (is_hopper() ? halo_ring_state_bytes : 0);
      if (grid.shared_bytes > capacity) return;
      const int most_resident = resident_with(grid.shared_bytes);
      // With a second result patch, no wave waits for the store of the first.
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
            std::clamp(room / (channel_block.count * limits_.rounds), 1, limits_.most_splits);
        grid.splits = ceil_div(shape.tiles, ceil_div(shape.tiles, most));
        grid.clocks = clocks(grid, shape, channel_block, best.cost);
        grid.cost = grid.clocks + surplus_clocks(grid, shape, channel_block);
        if (grid.cost < best.cost) best = grid;
      }
    }
  }

  /// On AMD, the model charges in full for bytes that are requested more than once: halos, windows
  /// that channel blocks share, and each block's weights or partial gradients.
  [[nodiscard]] double surplus_clocks(const HaloGrid& grid, const Shape& shape,
                                      const BlockWidth& channel_block) const {
    if (is_hopper()) return 0;
    const double own_source =
        halo_.source_density() * shape.positions * channel_block.result_chunks;
    const double source = (shape.source * channel_block.source_chunks) - own_source;
    const int columns = channel_block.waves * atom_columns(target_);
    // Partials are fp32, and are written and read.
    const double filter = limits_.reads_result ? 8.0 * columns * halo_.conv().taps() *
                                                     halo_.source().channels / chunk_bytes
                                               : columns * atom_chunks(target_) * halo_.all_taps();
    return ((source * shape.tiles * shape.cover * limits_.rounds) + (filter * grid.splits)) *
           channel_block.count / limits_.device.compute_units;
  }

  [[nodiscard]] double clocks(const HaloGrid& grid, const Shape& shape,
                              const BlockWidth& channel_block, double to_beat) const {
    const int units = limits_.device.compute_units;
    const int blocks = channel_block.count * limits_.rounds * grid.splits;
    const int turns = ceil_div(blocks, units * grid.blocks_per_unit);
    const double rounds = limits_.rounds;
    const double weights =
        channel_block.waves * atom_columns(target_) * halo_.conv().taps() * halo_.source().channels;
    const HaloWork work{
        .waves = channel_block.waves * channel_block.shares,
        .stages = grid.tile.stages,
        .resident = std::min(grid.blocks_per_unit, ceil_div(blocks, units)),
        .share = static_cast<double>(blocks) / (units * turns),
        .tiles = static_cast<double>(ceil_div(shape.tiles, grid.splits)) * turns,
        .atoms = shape.positions / (2.0 * pixel_group_width * row_tile_height),
        .taps = halo_.all_taps() / rounds / channel_block.shares,
        .steps = halo_.step_count() / rounds / channel_block.shares,
        .source = static_cast<double>(shape.source) * channel_block.source_chunks,
        .own_source = halo_.source_density() * shape.positions * channel_block.result_chunks,
        .result = static_cast<double>(shape.result) * channel_block.result_chunks,
        .cover = shape.cover,
        .channel_block_chunks = channel_block.count > 1 ? channel_block.result_chunks : 0,
        .result_patches = grid.result_patches,
        .partials = limits_.reads_result ? weights / rounds : 0};
    if (!is_hopper()) return amd_halo_clocks(work, target_, to_beat);
    const bool uses_tma = shape.source_segments.columns == 0;
    return hopper_halo_clocks(work, uses_tma ? box_rates : thread_rates, to_beat);
  }

  const HaloGeometry& halo_;
  HaloLimits limits_;
  Target target_;
};

}  // namespace cohort::detail
