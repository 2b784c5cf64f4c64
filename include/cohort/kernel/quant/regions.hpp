// The general kernel: groups of any shape and alignment. A subgroup of lanes goes through its group
// twice, for the maximum and then for the codes. The second time the data comes from cache, or on
// AMD from registers if it is aligned and fits them.
#pragma once

#include <cstdint>

#include "cohort/arch/wave_reduce.hpp"
#include "cohort/epilogue/gated_silu.hpp"
#include "cohort/kernel/quant/work.hpp"

namespace cohort::detail {

template <class In>
struct QuantizeRegions {
  using Params = QuantizeParams<In>;
  static constexpr int threads = quant_threads;
  /// Holds one maximum for every max_subgroup_lanes lanes.
  static constexpr int shared_bytes = threads / max_subgroup_lanes * sizeof(std::uint32_t);

  COHORT_DEVICE static void run(const Params& p) {
    const ExpertWork work(p.shape, p.grid);
    const float amax_bound = load_amax_bound(p.rule);
    const int lanes = 1 << p.grid.subgroup_shift;
    const unsigned subgroups = threads >> p.grid.subgroup_shift;
    const auto live_groups = static_cast<unsigned>(
        scale_rows(p.shape.scales.grouping(), work.live_rows) * p.shape.scales.cols());

    for (unsigned first = work.first_tile * subgroups; first < live_groups;
         first += work.tile_step * subgroups) {
      const unsigned index = first + (thread_index() >> p.grid.subgroup_shift);
      const bool is_live = index < live_groups;
      const auto [scale_row, group] = p.grid.groups_per_row.split(is_live ? index : 0);
      const Region region(p, work, is_live ? work.live_rows : 0, scale_row, group);

      Kept kept{region.pieces};
      const std::uint32_t amax = wide_subgroup_max(largest_in(p, region, kept), lanes);
      const GroupScale scale = group_scale(p.rule, amax, amax_bound);
      COHORT_NO_UNROLL
      for (int i = 0; i < region.pieces; ++i) {
        store(p, region.row(i), region.col(i),
              encode(p.rule, scale,
                     keeps_batch && i >= kept.first ? kept.take()
                                                    : load(p, region.row(i), region.col(i))));
      }
      if (is_live && (thread_index() & (lanes - 1)) == 0) {
        store_scale(p.rule, p.scales, work.scale_offset(p.shape, scale_row, group), scale.bits);
      }
    }
    pad_scales(p, work);
  }

 private:
  static constexpr int piece_cols = Piece<In>::size;
  static constexpr int piece_words = Piece<In>::word_count;

  /// One lane's pieces of a group. They go down a per_block group, and along any other.
  struct Region {
    std::int64_t first_row;
    int first_col;
    int row_step = 0;
    int col_step = 0;
    int pieces = 0;

    COHORT_DEVICE Region(const Params& p, const ExpertWork& work, int live_rows, int scale_row,
                         int group) {
      const Grouping grouping = p.shape.scales.grouping();
      const int width = group_cols(grouping, p.shape.cols);
      const int lane = thread_index() & ((1 << p.grid.subgroup_shift) - 1);
      int row = scale_row;
      if (grouping == Grouping::per_block) {
        constexpr int lanes_across = 128 / piece_cols;
        row = (scale_row * block_rows) + (lane / lanes_across);
        first_col = (group * width) + (lane % lanes_across * piece_cols);
        row_step = threads / lanes_across;
        pieces = ceil_div(min((scale_row + 1) * block_rows, live_rows) - row, row_step);
      } else {
        first_col = (group * width) + (lane * piece_cols);
        col_step = piece_cols << p.grid.subgroup_shift;
        const int cols_left = min((group + 1) * width, p.shape.cols) - first_col;
        pieces = (ceil_div(cols_left, int{piece_cols}) + (1 << p.grid.subgroup_shift) - 1) >>
                 p.grid.subgroup_shift;
      }
      if (row >= live_rows || first_col >= p.shape.cols) pieces = 0;
      first_row = work.stacked(p.shape, row);
    }

    [[nodiscard]] COHORT_DEVICE std::int64_t row(int piece) const {
      return first_row + (piece * row_step);
    }
    [[nodiscard]] COHORT_DEVICE int col(int piece) const { return first_col + (piece * col_step); }
  };

  static constexpr bool keeps_batch = has_scalar_registers;

  /// A lane's last pieces, from number `first` on.
  struct Kept {
    int first;
    Piece<In> pieces[region_batch]{};

    /// Registers cannot be indexed, so the pieces shift through the first one.
    COHORT_DEVICE Piece<In> take() {
      const Piece<In> next = pieces[0];
      COHORT_UNROLL
      for (int j = 1; j < region_batch; ++j) pieces[j - 1] = pieces[j];
      return next;
    }
  };

  COHORT_DEVICE static std::uint32_t largest_in(const Params& p, const Region& region, Kept& kept) {
    std::uint32_t amax = 0;
    if (p.is_gated || !p.shape.is_aligned || p.shape.cols % piece_cols != 0) {
      COHORT_NO_UNROLL
      for (int i = 0; i < region.pieces; ++i) {
        amax = max(amax, largest_magnitude(p.rule, load(p, region.row(i), region.col(i))));
      }
      return amax;
    }
    COHORT_NO_UNROLL
    for (int first = 0; first < region.pieces; first += region_batch) {
      kept.first = first;
      auto& batch = kept.pieces;
      COHORT_UNROLL
      for (int j = 0; j < region_batch; ++j) {
        // A skipped entry still holds zeros or an earlier piece, which leaves the maximum as it is.
        if (keeps_batch && first + j >= region.pieces) continue;
        const int i = min(first + j, region.pieces - 1);
        batch[j] = {
            load_words<piece_words>(p.x + (region.row(i) * p.shape.value_stride) + region.col(i))};
      }
      COHORT_UNROLL
      for (const Piece<In>& piece : batch) amax = max(amax, largest_magnitude(p.rule, piece));
    }
    return amax;
  }

  COHORT_DEVICE static bool is_whole(const Params& p, int col) {
    return p.shape.is_aligned && col + piece_cols <= p.shape.cols;
  }

  COHORT_DEVICE static Piece<In> load(const Params& p, std::int64_t row, int col) {
    const In* x = p.x + (row * p.shape.value_stride) + col;
    const auto fetch = [&](const In* from) -> Piece<In> {
      if (is_whole(p, col)) return {load_words<piece_words>(from)};
      return {load_units<piece_words>(from, p.shape.cols - col)};
    };
    const Piece<In> values = fetch(x);
    return p.is_gated ? gated_silu(values, fetch(x + p.shape.cols)) : values;
  }

  COHORT_DEVICE static void store(const Params& p, std::int64_t row, int col,
                                  const Words<piece_cols / 4>& codes) {
    const CodeFormat format = p.rule.format;
    std::uint8_t* const q = p.q + (row * p.shape.code_stride);
    if (is_whole(p, col)) {
      store_codes(format, q, col, codes);
    } else {
      const int count = min(p.shape.cols - col, int{piece_cols});
      store_units(q + code_bytes(format, col), codes, code_bytes(format, count));
    }
  }

  /// As subgroup_max, for subgroups as large as the block. The whole block calls it.
  COHORT_DEVICE static std::uint32_t wide_subgroup_max(std::uint32_t value, int lanes) {
    if (lanes <= max_subgroup_lanes) return subgroup_max(value, lanes);
    constexpr int slot_bytes = sizeof(std::uint32_t);
    value = subgroup_max(value, max_subgroup_lanes);
    const int part = thread_index() / max_subgroup_lanes;
    if (thread_index() % max_subgroup_lanes == 0) shared_store(part * slot_bytes, value);
    block_barrier();
    const int part_mask = (lanes / max_subgroup_lanes) - 1;
    value = shared_load<std::uint32_t>(((part & ~part_mask) + (thread_index() & part_mask)) *
                                       slot_bytes);
    block_barrier();
    return subgroup_max(value, max_subgroup_lanes);
  }
};

}  // namespace cohort::detail
