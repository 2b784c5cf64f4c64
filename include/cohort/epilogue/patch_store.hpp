// The halo kernel's store for forward and backward-data: from accumulators to the result's patch.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/epilogue/conv_direct_sum.hpp"
#include "cohort/epilogue/functor.hpp"
#include "cohort/tile/view/halo.hpp"
#include "cohort/tile/view/matrix.hpp"

namespace cohort::detail {

/// Stores a wave's part of one tile. NaN accumulators skip the functor, and wait in the patch for
/// redo_nans. `Params` has `conv`, `swaps_batch`, `epilogue`, `direct` and `likely_terms`.
template <Target on, class T, class Params>
class PatchStore {
  using Atom = WaveAtom<on, T>;

 public:
  using Accumulators = typename Atom::Accumulators[row_tile_height];

  /// `patch` is the offset of the result's patch in shared memory.
  COHORT_DEVICE PatchStore(const Params& params, const ChannelBlock<on>& channel_block, int patch,
                           int tile)
      : params_(params), channel_block_(channel_block), patch_(patch), tile_(tile) {}

  COHORT_DEVICE void stage(const HaloPhase& phase, int pixel_group, Accumulators& acc) const {
    // With a functor, addresses hoisted out of the tile loop would not fit the registers.
    const int lane = is_plain ? lane_index() : opaque(lane_index());
    COHORT_UNROLL
    for (int i = 0; i < Atom::lane_rows; ++i) {
      const RowTile row_tile{phase, pixel_group, Atom::accumulator_row(lane, i),
                             Atom::accumulator_column(lane)};
      if constexpr (is_plain) {
        stage_vectors(row_tile, i, acc);
      } else {
        stage_each(row_tile, i, acc);
      }
    }
  }

  /// Recomputes NaN results. Call it once the tile is staged and the accumulators are free.
  COHORT_DEVICE void redo_nans() const {
    COHORT_NO_UNROLL
    for (int index = 0; index < params_.conv.pixel_group_count / 2 * Atom::lane_rows; ++index) {
      COHORT_NO_UNROLL
      for (int n = 0; n < params_.conv.phase_count() * row_tile_values; ++n) {
        const PatchStore again(reread(params_), channel_block_, patch_, tile_);
        const int lane = opaque(lane_index());
        again.redo(
            {again.params_.conv.phases[n / row_tile_values], index / Atom::lane_rows * 2,
             Atom::accumulator_row(lane, index % Atom::lane_rows), Atom::accumulator_column(lane)},
            n % row_tile_values, again.params_.likely_terms[n / row_tile_values]);
      }
    }
  }

 private:
  static constexpr bool is_plain = std::is_same_v<decltype(Params::epilogue), PassThrough>;
  static constexpr int row_tile_values = row_tile_height * Atom::vector_width;
  /// Marks a result for redo_nans. A functor's own NaN is capped at `waiting - 1`, also a NaN in
  /// f16 and bf16.
  static constexpr std::uint16_t waiting = 0xffff;

  /// A lane's accumulators in one row of an atom, numbered by row of the row tile and then channel.
  struct RowTile {
    const HaloPhase& phase;
    int pixel_group;
    int row;
    int column;
  };

  struct Place {
    PatchIndex pixel;
    int channel;
    bool exists;
  };

  COHORT_DEVICE int offset(const RowTile& row_tile, int j) const {
    const RowTilePlaces& places = params_.conv.result_places;
    return patch_ + channel_block_.result_offset + row_tile.phase.offset + (2 * row_tile.column) +
           places.top(row_tile.pixel_group, row_tile.row) +
           (j / Atom::vector_width * places.row_pitch) + (2 * (j % Atom::vector_width));
  }

  COHORT_DEVICE Place place(const RowTile& row_tile, int j) const {
    const HaloConv& conv = params_.conv;
    const PatchIndex corner = split_index(tile_, conv.tiles);
    Place at{conv.position(row_tile.pixel_group, row_tile.row),
             channel_block_.first_channel + row_tile.column + (j % Atom::vector_width)};
    at.pixel.at[2] += j / Atom::vector_width;
    at.exists = 2 * at.channel < conv.result.pixel_bytes;
    COHORT_UNROLL
    for (int axis = 0; axis < patch_axes; ++axis) {
      int& index = at.pixel.at[axis];
      index = conv.result.origin(corner, axis) + (index * conv.result_steps[axis]) +
              row_tile.phase.first[axis];
      at.exists &= index < conv.result.sizes[axis];
    }
    return at;
  }

  /// Applies the functor, and rounds.
  COHORT_DEVICE std::uint16_t finish(float sum, const Place& at) const {
    const auto& [image, depth, height, width] = at.pixel.at;
    std::int64_t bytes = 0;
    COHORT_UNROLL
    for (int axis = 0; axis < patch_axes; ++axis) {
      bytes += std::int64_t{at.pixel.at[axis]} * params_.conv.result.strides[axis];
    }
    const bool swaps = params_.swaps_batch;
    const ConvPosition position{swaps ? height : image, at.channel, depth,
                                swaps ? 0 : height,     width,      (bytes / 2) + at.channel};
    return min<std::uint16_t>(narrow<T>(params_.epilogue(sum, position)).bits, waiting - 1);
  }

  COHORT_DEVICE void stage_vectors(const RowTile& row_tile, int i, const Accumulators& acc) const {
    const int top = offset(row_tile, 0);
    COHORT_UNROLL
    for (int row = 0; row < row_tile_height; ++row) {
      Vector<Vector<T, 2>, Atom::vector_width / 2> pairs;
      COHORT_UNROLL
      for (int e = 0; e < Atom::vector_width; e += 2) {
        pairs[e / 2] = narrow_pair<T>(acc[row][(i * Atom::vector_width) + e],
                                      acc[row][(i * Atom::vector_width) + e + 1]);
      }
      shared_store(top + (row * params_.conv.result_places.row_pitch), pairs);
    }
  }

  /// The accumulators shift through the first register, so that the functor is compiled only once.
  COHORT_DEVICE void stage_each(const RowTile& row_tile, int i, Accumulators& acc) const {
    const auto get = [&](int j) {
      return acc[j / Atom::vector_width][(i * Atom::vector_width) + (j % Atom::vector_width)];
    };
    COHORT_NO_UNROLL
    for (int j = 0; j < row_tile_values; ++j) {
      const Place at = place(row_tile, j);
      if (at.exists)
        shared_store(offset(row_tile, j), is_nan(get(0)) ? waiting : finish(get(0), at));
      COHORT_UNROLL
      for (int to = 0; to + 1 < row_tile_values; ++to) {
        acc[to / Atom::vector_width][(i * Atom::vector_width) + (to % Atom::vector_width)] =
            get(to + 1);
      }
    }
  }

  COHORT_DEVICE void redo(const RowTile& row_tile, int j, int likely_term) const {
    const Place at = place(row_tile, j);
    if (!at.exists) return;
    const int where = offset(row_tile, j);
    const auto staged = shared_load<std::uint16_t>(where);
    if (is_plain ? !is_nan(widen(bit_cast<T>(staged))) : staged != waiting) return;
    const auto& [image, depth, height, width] = at.pixel.at;
    const float sum = reread_in_each_lane(params_.direct)
                          .template at<T>(image, at.channel, {depth, height, width}, likely_term);
    if (!is_plain || !is_nan(sum)) shared_store(where, finish(sum, at));
  }

  const Params& params_;
  const ChannelBlock<on>& channel_block_;
  int patch_;
  int tile_;
};

}  // namespace cohort::detail
