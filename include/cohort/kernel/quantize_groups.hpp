// The fast kernel: groups of 32 to 128 in aligned rows, read once and held in registers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/wave_reduce.hpp"
#include "cohort/epilogue/gated_silu.hpp"
#include "cohort/kernel/quant_work.hpp"

namespace cohort::detail {

/// One lane's share of a group. Pieces that lie outside the live matrix hold zeros.
template <class In, int pieces>
struct GroupShare {
  static constexpr int piece_cols = Piece<In>::size;

  Piece<In> values[pieces];
  int row;
  int group;
  bool is_live;

  COHORT_DEVICE static int team_lane(const QuantGrid& grid) {
    return thread_index() & ((1 << grid.team_shift) - 1);
  }

  /// The first column of a piece, counted from the group's.
  COHORT_DEVICE static int col_in_group(const QuantGrid& grid, int piece) {
    return ((piece << grid.team_shift) + team_lane(grid)) * piece_cols;
  }

  [[nodiscard]] COHORT_DEVICE int col(const QuantGrid& grid, int piece) const {
    return ((group * pieces * piece_cols) << grid.team_shift) + col_in_group(grid, piece);
  }

  [[nodiscard]] COHORT_DEVICE bool exists(const QuantizeParams<In>& p, int piece) const {
    return is_live && col(p.grid, piece) < p.shape.cols;
  }

  /// `x` is the row's first element.
  [[nodiscard]] COHORT_DEVICE Piece<In> load(const QuantizeParams<In>& p, const In* x,
                                             int piece) const {
    Piece<In> loaded{};
    if (exists(p, piece)) loaded.words = load_words<Piece<In>::word_count>(x + col(p.grid, piece));
    return loaded;
  }

  /// The whole wave calls it.
  template <class Codec>
  COHORT_DEVICE void quantize(const QuantizeParams<In>& p, const ExpertWork& work,
                              float amax_bound) const {
    const QuantRule rule = Codec::specialize(p.rule);
    std::uint32_t amax = 0;
    COHORT_UNROLL
    for (const Piece<In>& piece : values) amax = greater(amax, largest_magnitude(rule, piece));
    amax = team_max(amax, 1 << p.grid.team_shift);
    if (!is_live) return;

    const GroupScale scale = group_scale(rule, amax, amax_bound);
    const std::int64_t scale_offset = work.scale_offset(p.shape, row, group);
    std::uint8_t* const q = p.q + (work.stacked(p.shape, row) * p.shape.code_stride);
    COHORT_UNROLL
    for (int piece = 0; piece < pieces; ++piece) {
      const auto codes = encode(rule, scale, values[piece]);
      if (exists(p, piece)) store_codes(rule.format, q, col(p.grid, piece), codes);
    }
    // Last, because on gfx1250 a store in flight stalls the arithmetic that reuses its registers.
    if (team_lane(p.grid) == 0) store_scale(rule, p.scales, scale_offset, scale.bits);
  }
};

template <class In, class Codec, Target for_target, GroupConfig config>
struct QuantizeGroups {
  using Params = QuantizeParams<In>;
  using Share = GroupShare<In, config.pieces>;
  static constexpr Target target = for_target;
  static constexpr int threads = config.threads;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& p) {
    const ExpertWork work(p.shape, p.grid);
    const float amax_bound = load_amax_bound(p.rule);
    const int teams = threads >> p.grid.team_shift;
    const auto live_groups = static_cast<unsigned>(work.live_rows * p.shape.scales.cols());
    const unsigned tile_groups = teams * config.rounds;

    for (unsigned first = work.first_tile * tile_groups; first < live_groups;
         first += work.tile_step * tile_groups) {
      Share shares[config.rounds];
      COHORT_UNROLL
      for (int round = 0; round < config.rounds; ++round) {
        const unsigned index = first + (round * teams) + (thread_index() >> p.grid.team_shift);
        shares[round].is_live = index < live_groups;
        place(shares[round], p.grid, work, static_cast<int>(lesser(index, live_groups - 1)));
      }
      load(shares, p, work);
      COHORT_UNROLL
      for (const Share& share : shares) share.template quantize<Codec>(p, work, amax_bound);
    }
    pad_scales<threads>(p, work);
  }

 private:
  /// Gating doubles the registers that a lane loads into.
  static constexpr bool may_gate = std::is_same_v<Codec, AnyCodec>;

  COHORT_DEVICE static void place(Share& share, const QuantGrid& grid, const ExpertWork& work,
                                  int index) {
    if (config.may_go_by_columns && grid.by_columns) {
      share.group = static_cast<int>(static_cast<unsigned>(index) / work.live_rows);
      share.row = index - (share.group * work.live_rows);
    } else {
      const auto [row, group] = grid.groups_per_row.split(index);
      share.row = row;
      share.group = group;
    }
  }

  /// Issues every load before the first use.
  COHORT_DEVICE static void load(Share (&shares)[config.rounds], const Params& p,
                                 const ExpertWork& work) {
    constexpr int count = config.rounds * config.pieces;
    const auto fetch = [&](int i, int skipped_cols) {
      const Share& share = shares[i / config.pieces];
      const In* x = p.x + (work.stacked(p.shape, share.row) * p.shape.value_stride);
      return share.load(p, x + skipped_cols, i % config.pieces);
    };
    const auto held = [&](int i) -> Piece<In>& {
      return shares[i / config.pieces].values[i % config.pieces];
    };
    COHORT_UNROLL
    for (int i = 0; i < count; ++i) held(i) = fetch(i, 0);
    if (may_gate && p.is_gated) {
      Piece<In> ups[count];
      COHORT_UNROLL
      for (int i = 0; i < count; ++i) ups[i] = fetch(i, p.shape.cols);
      COHORT_UNROLL
      for (int i = 0; i < count; ++i) held(i) = gated_silu(held(i), ups[i]);
    }
  }
};

}  // namespace cohort::detail
