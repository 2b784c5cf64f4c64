#pragma once

#include "cohort/arch/amd/matrix.hpp"
#include "cohort/arch/device.hpp"
#include "cohort/tile/shared_tile.hpp"

namespace cohort::detail {

/// A wave's share of a tile's sums. A lane holds `runs` runs of `run` columns in each of `rows`
/// rows.
template <Config config, class TileA, class TileB>
class Multiply {
  using T = typename TileA::Element;
  static constexpr Target target = config.target;
  static constexpr int wave_m = config.tile_m / config.waves_m;
  static constexpr int wave_n = config.tile_n / config.waves_n;
  static constexpr int atom_depth = atom_bytes / sizeof(T);
  static_assert(wave_m % atom_side == 0 && wave_n % atom_side == 0,
                "each wave's share of the tile must be a multiple of 16 x 16");

 public:
  static constexpr int rows = wave_m / atom_side;
  static constexpr int runs = wave_n / atom_side;
  static constexpr int run = atom_side * atom_side / wave_size(target);

  COHORT_DEVICE Multiply()
      : lane_(lane_index()),
        first_row_(wave_index() / config.waves_n * wave_m),
        first_column_(wave_index() % config.waves_n * wave_n) {}

  COHORT_DEVICE void clear() {
    COHORT_UNROLL
    for (auto& row : sums_) {
      COHORT_UNROLL
      for (auto& sums : row) sums = 0;
    }
  }

  /// Adds the product of the shared tiles at these offsets.
  COHORT_DEVICE void step(int a_offset, int b_offset) {
    COHORT_UNROLL
    for (int k = 0; k < step_elements<T>; k += atom_depth) {
      Fragment<target> b[runs];
      COHORT_UNROLL
      for (int j = 0; j < runs; ++j) b[j] = load<TileB>(b_offset, first_column_, j, k);
      COHORT_UNROLL
      for (int i = 0; i < rows; ++i) {
        const Fragment<target> a = load<TileA>(a_offset, first_row_, i, k);
        COHORT_UNROLL
        for (int j = 0; j < runs; ++j) sums_[i][j] = multiply_atom<target, T>(a, b[j], sums_[i][j]);
      }
    }
  }

  /// Ends a tile. Otherwise the store's addresses would be worked out once, before the first tile,
  /// and occupy registers in the main loop.
  COHORT_DEVICE void finish() { store_lane_ = opaque(lane_); }

  COHORT_DEVICE int row(int i) const { return first_row_ + (i * atom_side) + (store_lane_ & 15); }

  COHORT_DEVICE int column(int j) const {
    return first_column_ + (j * atom_side) + ((store_lane_ >> 4) * run);
  }

  COHORT_DEVICE float sum(int i, int j, int element) const { return sums_[i][j][element]; }

 private:
  template <class Tile>
  COHORT_DEVICE Fragment<target> load(int offset, int first, int atom, int k) const {
    if constexpr (Tile::major == Major::mn) {
      return load_transposed<target>(lane_, [&](int row, int depth) {
        return offset + Tile::offset(first + (atom * atom_side) + row, k + depth);
      });
    } else {
      Fragment<target> fragment;
      COHORT_UNROLL
      for (int piece = 0; piece * chunk_bytes < static_cast<int>(sizeof fragment); ++piece) {
        const int depth = k + (((2 * piece) + (lane_ / atom_side)) * chunk_elements<T>);
        // The swizzle repeats within an atom, so whole atoms go into the instruction's offset.
        fragment[piece] = shared_load<Chunk>(offset + Tile::offset(lane_ % atom_side, depth) +
                                             ((first + (atom * atom_side)) * Tile::pitch));
      }
      return fragment;
    }
  }

  int lane_;
  int store_lane_ = 0;
  int first_row_;
  int first_column_;
  AtomSums<target> sums_[rows][runs];
};

}  // namespace cohort::detail
