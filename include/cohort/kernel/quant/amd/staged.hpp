// gfx1250's kernel for large problems with column-major scales. TDM brings boxes of 16-bit values,
// one group wide, into LDS, and each subgroup of lanes takes a row of a box.
#pragma once

#include <cstdint>

#include "cohort/arch/amd/tdm.hpp"
#include "cohort/kernel/quant/groups.hpp"

namespace cohort::detail {

template <class In, class Codec, GroupConfig config>
class QuantizeStaged {
  static_assert(sizeof(In) == 2 && staged_boxes == 2, "a tile is two boxes of 16-bit values");

  /// A gap of one chunk after each pass over the banks spreads the rows of a box across them.
  static constexpr int bank_bytes = 256;
  static constexpr int box_bytes = staged_threads * config.pieces * piece_bytes;
  static constexpr int slot_bytes = box_bytes + (box_bytes / bank_bytes * chunk_bytes);
  static_assert(slot_bytes % chunk_bytes == 0, "LDS is read in aligned chunks");

 public:
  using Params = QuantizeParams<In>;
  static constexpr Target target = Target::gfx1250;
  static constexpr int threads = staged_threads;
  /// A slot for each box and none to spare, which would only lower the occupancy.
  static constexpr int shared_bytes = staged_boxes * slot_bytes;

  COHORT_DEVICE static void run(const Params& p) {
    const ExpertWork work(p.shape, p.grid);
    const float amax_bound = load_amax_bound(p.rule);
    const int box_rows = threads >> p.grid.subgroup_shift;
    // Tiles are counted from the live rows, so a surplus block never reaches a descriptor.
    const auto tiles_down =
        static_cast<unsigned>(ceil_div(work.live_rows, staged_boxes * box_rows));
    const unsigned live_tiles = tiles_down * p.shape.scales.cols();

    for (unsigned tile = work.first_tile; tile < live_tiles; tile += work.tile_step) {
      const auto group = static_cast<int>(tile / tiles_down);
      const int row = static_cast<int>(tile % tiles_down) * staged_boxes * box_rows;
      const bool has_second = row + box_rows < work.live_rows;
      if (tile != work.first_tile) block_barrier();  // The last tile's readers have left the slots.
      start_box(p, work, 0, row, group);
      if (has_second) {
        start_box(p, work, 1, row + box_rows, group);
      } else {
        tdm_wait<0>();
      }
      await_box<1>();
      read_box(p, work, 0, row, group).template quantize<Codec>(p, work, amax_bound);
      if (!has_second) continue;
      await_box<0>();
      read_box(p, work, 1, row + box_rows, group).template quantize<Codec>(p, work, amax_bound);
    }
    pad_scales(p, work);
  }

 private:
  using Share = GroupShare<In, config.pieces>;
  static constexpr int lane_cols = config.pieces * Share::piece_cols;

  template <int lanes>
  static constexpr TdmTile box = {.element_bytes = sizeof(In),
                                  .columns = lanes * lane_cols,
                                  .rows = threads / lanes,
                                  .pad_interval = bank_bytes,
                                  .pad_bytes = chunk_bytes};

  /// `row` must be live. The box's extents end with the live rows, which may be all that exist.
  COHORT_DEVICE static void start_box(const Params& p, const ExpertWork& work, int slot, int row,
                                      int group) {
    if (wave_index() != 0) return;
    const int col = (group * lane_cols) << p.grid.subgroup_shift;
    const std::int64_t stride = p.shape.value_stride;
    const In* const first = p.x + (work.stacked(p.shape, row) * stride) + col;
    const int cols_left = p.shape.cols - col;
    const int rows_left = work.live_rows - row;
    if (p.grid.subgroup_shift == 2) {
      tdm_load<box<4>>(slot * slot_bytes, first, cols_left, rows_left, stride);
    } else if (p.grid.subgroup_shift == 1) {
      tdm_load<box<2>>(slot * slot_bytes, first, cols_left, rows_left, stride);
    } else {
      tdm_load<box<1>>(slot * slot_bytes, first, cols_left, rows_left, stride);
    }
  }

  template <int later_boxes>
  COHORT_DEVICE static void await_box() {
    tdm_wait<later_boxes>();
    block_barrier();
  }

  COHORT_DEVICE static Share read_box(const Params& p, const ExpertWork& work, int slot,
                                      int first_row, int group) {
    const int subgroup = thread_index() >> p.grid.subgroup_shift;
    Share share{.row = first_row + subgroup, .group = group};
    share.is_live = share.row < work.live_rows;
    COHORT_UNROLL
    for (int piece = 0; piece < config.pieces; ++piece) {
      const int element =
          ((subgroup * lane_cols) << p.grid.subgroup_shift) + Share::col_in_group(p.grid, piece);
      const int dense = element * static_cast<int>(sizeof(In));
      const int offset = (slot * slot_bytes) + dense + (dense / bank_bytes * chunk_bytes);
      COHORT_UNROLL
      for (int i = 0; i < piece_bytes / chunk_bytes; ++i) {
        const auto chunk = shared_load<Chunk>(offset + (i * chunk_bytes));
        COHORT_UNROLL
        for (int j = 0; j < 4; ++j) share.values[piece].words[(4 * i) + j] = chunk[j];
      }
    }
    return share;
  }
};

}  // namespace cohort::detail
