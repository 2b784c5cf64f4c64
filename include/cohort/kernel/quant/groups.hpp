// The fast kernel: groups of 32 to 128 in aligned rows, read once and held in registers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/wave_reduce.hpp"
#include "cohort/epilogue/gated_silu.hpp"
#include "cohort/kernel/quant/work.hpp"

namespace cohort::detail {

/// One lane's share of a group. Pieces that lie outside the live matrix hold zeros.
template <class In, int pieces>
struct GroupShare {
  static constexpr int piece_cols = Piece<In>::size;

  Piece<In> values[pieces];
  int row;
  int group;
  bool is_live;

  COHORT_DEVICE static int subgroup_lane(const QuantGrid& grid) {
    return thread_index() & ((1 << grid.subgroup_shift) - 1);
  }

  /// The first column of a piece, counted from the group's.
  COHORT_DEVICE static int col_in_group(const QuantGrid& grid, int piece) {
    return ((piece << grid.subgroup_shift) + subgroup_lane(grid)) * piece_cols;
  }

  [[nodiscard]] COHORT_DEVICE int col(const QuantGrid& grid, int piece) const {
    return ((group * pieces * piece_cols) << grid.subgroup_shift) + col_in_group(grid, piece);
  }

  [[nodiscard]] COHORT_DEVICE bool exists(const QuantizeParams<In>& p, int piece) const {
    return is_live && col(p.grid, piece) < p.shape.cols;
  }

  /// The whole wave calls it.
  template <class Codec>
  COHORT_DEVICE void quantize(const QuantizeParams<In>& p, const ExpertWork& work,
                              float amax_bound) const {
    const QuantRule rule = Codec::specialize(p.rule);
    // Addresses first, because they can be worked out while the values are still loading.
    const std::int64_t scale_offset = work.scale_offset(p.shape, row, group);
    std::uint8_t* const q = p.q + (work.stacked(p.shape, row) * p.shape.code_stride);

    std::uint32_t amax = 0;
    COHORT_UNROLL
    for (const Piece<In>& piece : values) amax = max(amax, largest_magnitude(rule, piece));
    const GroupScale scale =
        group_scale(rule, subgroup_max(amax, 1 << p.grid.subgroup_shift), amax_bound);
    COHORT_UNROLL
    for (int piece = 0; piece < pieces; ++piece) {
      const auto codes = encode(rule, scale, values[piece]);
      if (exists(p, piece)) store_codes(rule.format, q, col(p.grid, piece), codes);
    }
    // Last, so that on gfx1250 no arithmetic has to wait for the registers of a store in flight.
    if (is_live && subgroup_lane(p.grid) == 0)
      store_scale(rule, p.scales, scale_offset, scale.bits);
  }
};

template <class In, class Codec, Target for_target, GroupConfig config>
class QuantizeGroups {
 public:
  using Params = QuantizeParams<In>;
  static constexpr Target target = for_target;
  static constexpr int threads = quant_threads;
  static constexpr int blocks_per_unit = config.blocks_per_unit;
  static constexpr int shared_bytes = 0;
  static constexpr int shared_pool_bytes = quant_pool_bytes;
  static constexpr bool has_own_dependency_wait = true;

  COHORT_DEVICE static void run(const Params& p) {
    const ExpertWork work(p.shape, p.grid);
    const unsigned subgroups = p.grid.threads >> p.grid.subgroup_shift;
    const auto live_groups = static_cast<unsigned>(work.live_rows * p.shape.scales.cols());
    unsigned first = work.first_tile * subgroups;
    Share share;
    const In* x = place(share, p, work, first, live_groups);
    if constexpr (target == Target::sm_90) prefetch(share, p, x, first + subgroups, live_groups);
    grid_dependency_wait();

    // Ahead of the loop, so that what the compiler hoists out of it does not delay the loads.
    load(share.values, share, p, x);
    const float amax_bound = load_amax_bound(p.rule);
    while (first < live_groups) {
      // Gating doubles the registers that a lane loads into, so only the general kernel has it.
      if (std::is_same_v<Codec, AnyCodec> && p.is_gated) gate(share, p, x + p.shape.cols);
      share.template quantize<Codec>(p, work, amax_bound);
      first += work.tile_step * subgroups;
      if (first >= live_groups) break;
      x = place(share, p, work, first, live_groups);
      load(share.values, share, p, x);
    }
    pad_scales(p, work);
  }

 private:
  using Share = GroupShare<In, config.pieces>;

  /// Gives the share its group of the tile that starts with group `first`, and returns its row.
  COHORT_DEVICE static const In* place(Share& share, const Params& p, const ExpertWork& work,
                                       unsigned first, unsigned live_groups) {
    const unsigned index = first + (thread_index() >> p.grid.subgroup_shift);
    share.is_live = index < live_groups;
    if (config.may_go_by_columns && p.grid.by_columns) {
      const auto rows = static_cast<unsigned>(max(work.live_rows, 1));
      share.group = static_cast<int>(share.is_live ? index / rows : 0);
      share.row = static_cast<int>(index % rows);
    } else {
      const auto [row, group] = p.grid.groups_per_row.split(static_cast<int>(index));
      share.row = row;
      share.group = group;
    }
    return p.x + (work.stacked(p.shape, share.row) * p.shape.value_stride);
  }

  /// `end` is the group after the block's tile.
  COHORT_DEVICE static void prefetch(const Share& share, const Params& p, const In* row,
                                     unsigned end, unsigned live_groups) {
    if (p.grid.lookahead != 0 && thread_index() == 0 && end + p.grid.lookahead <= live_groups) {
      constexpr int lane_cols = config.pieces * Share::piece_cols;
      const unsigned skipped = (p.grid.lookahead * lane_cols) << p.grid.subgroup_shift;
      prefetch_bytes(row + share.col(p.grid, 0) + skipped,
                     p.grid.threads * config.pieces * piece_bytes);
    }
    if (block_index() >= p.grid.early_blocks) return;
    COHORT_UNROLL
    for (int piece = 0; piece < config.pieces; ++piece) {
      if (share.exists(p, piece)) prefetch_piece(row + share.col(p.grid, piece));
    }
  }

  COHORT_DEVICE static void load(Piece<In> (&pieces)[config.pieces], const Share& share,
                                 const Params& p, const In* row) {
    COHORT_UNROLL
    for (int i = 0; i < config.pieces; ++i) {
      pieces[i] = {};
      if (share.exists(p, i)) {
        pieces[i].words = load_words<Piece<In>::word_count>(row + share.col(p.grid, i));
      }
    }
  }

  COHORT_DEVICE static void gate(Share& share, const Params& p, const In* up_row) {
    Piece<In> ups[config.pieces];
    load(ups, share, p, up_row);
    COHORT_UNROLL
    for (int i = 0; i < config.pieces; ++i) share.values[i] = gated_silu(share.values[i], ups[i]);
  }
};

}  // namespace cohort::detail
