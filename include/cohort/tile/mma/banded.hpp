#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/arch/wave_atom.hpp"
#include "cohort/tile/view/banded.hpp"

namespace cohort::detail {

/// One channel's planes, and how much of its band counts.
struct BandedOperands {
  int patch;
  int band;
  int images;
  int rows;
  int width;
};

/// One wave's sums for `atoms` x 16 lines. A line that starts at place p of the patch has, in
/// column n, the sum of patch[p + (image, row, n + t)] x band[image, row, t] over the whole band.
template <Target target, class T, int atoms>
class BandedProduct {
 public:
  /// `place_of(line)` gives a line's offset in the patch.
  template <class PlaceOf>
  COHORT_DEVICE BandedProduct(const BandedConv& conv, const BandedOperands& operands,
                              const PlaceOf& place_of) {
    multiply(conv, operands, place_of);
    bool has_nan = false;
    COHORT_UNROLL
    for (int n = 0; n < count; ++n) has_nan |= is_nan(get(n));
    if (any_lane(has_nan)) redo_nans(reread(conv), operands, place_of);
  }

  /// Calls visit(offset, sums) for the lane's pairs of columns. Lines are banded_line_bytes apart.
  template <class Visit>
  COHORT_DEVICE void for_each_pair(const Visit& visit) const {
    COHORT_UNROLL
    for (int n = 0; n < count; n += 2) {
      visit((line_of(n) * banded_line_bytes) + (4 * column_of(n)),
            Vector<float, 2>{get(n), get(n + 1)});
    }
  }

 private:
  using Atom = WaveAtom<target, T>;
  using Columns = typename Atom::Columns;
  static constexpr int column_atoms = banded_side / Atom::columns;
  static constexpr int step_bytes = atom_chunks(target) * chunk_bytes;
  static constexpr int atom_values = Atom::lane_rows * Atom::vector_width;
  static constexpr int count = atoms * column_atoms * atom_values;

  COHORT_DEVICE float get(int n) const { return sums_[n / atom_values][n % atom_values]; }

  COHORT_DEVICE static int line_of(int n) {
    return (n / (column_atoms * atom_values) * banded_side) +
           Atom::accumulator_row(lane_index(), n % atom_values / Atom::vector_width);
  }

  COHORT_DEVICE static int column_of(int n) {
    return (n / atom_values % column_atoms * Atom::columns) +
           Atom::accumulator_column(lane_index()) + (n % Atom::vector_width);
  }

  template <class PlaceOf>
  COHORT_DEVICE void multiply(const BandedConv& conv, const BandedOperands& operands,
                              const PlaceOf& place_of) {
    const int lane = lane_index();
    int places[atoms];
    COHORT_UNROLL
    for (int i = 0; i < atoms; ++i) {
      places[i] = operands.patch + place_of((i * banded_side) + (lane % banded_side)) +
                  (Atom::chunk_of(lane, 0) * chunk_bytes);
    }
    // Depth k of column n is tap k - n, so odd columns' pairs of taps straddle two words.
    const int first_tap = Atom::operand_depth(lane, 0) - Atom::operand_column(lane);
    const int band = operands.band + (2 * (first_tap & ~1));
    const int shift = 16 * (first_tap & 1);
    COHORT_NO_UNROLL
    for (int image = 0; image < operands.images; ++image) {
      int patch_row = image * conv.patch.rows.divisor() * conv.patch.row_pitch;
      int taps = band + (image * conv.bands.rows.divisor() * conv.bands.row_pitch);
      COHORT_NO_UNROLL
      for (int row = 0; row < operands.rows; ++row, patch_row += conv.patch.row_pitch) {
        COHORT_NO_UNROLL
        for (int step = 0; step < conv.steps; ++step, taps += step_bytes)
          add_step(places, patch_row + (step * step_bytes), taps, shift);
      }
    }
  }

  COHORT_DEVICE void add_step(const int (&places)[atoms], int offset, int taps, int shift) {
    typename Atom::Rows lines[atoms];
    COHORT_UNROLL
    for (int i = 0; i < atoms; ++i) {
      lines[i] = Atom::load_rows(
          [&](int piece) { return places[i] + offset + (Atom::chunk_of(0, piece) * chunk_bytes); });
    }
    COHORT_UNROLL
    for (int j = 0; j < column_atoms; ++j) {
      Vector<std::uint32_t, sizeof(Columns) / 4> words;
      COHORT_UNROLL
      for (int w = 0; w < int{sizeof(Columns)} / 4; ++w) {
        const int place = taps + (2 * (Atom::operand_depth(0, 2 * w) - (j * Atom::columns)));
        const std::uint64_t both = shared_load<std::uint32_t>(place) |
                                   (std::uint64_t{shared_load<std::uint32_t>(place + 4)} << 32U);
        words[w] = static_cast<std::uint32_t>(both >> (shift & 31));
      }
      COHORT_UNROLL
      for (int i = 0; i < atoms; ++i)
        Atom::multiply(lines[i], bit_cast<Columns>(words), sums_[(i * column_atoms) + j]);
    }
  }

  /// The zeros beside the band make NaN of an Inf that no tap reaches, so those sums are redone
  /// without them. Registers cannot be indexed, so the sums rotate through the first one.
  template <class PlaceOf>
  COHORT_DEVICE void redo_nans(const BandedConv& conv, const BandedOperands& operands,
                               const PlaceOf& place_of) {
    COHORT_NO_UNROLL
    for (int n = 0; n < count; ++n) {
      float sum = get(0);
      if (is_nan(sum)) sum = direct_sum(conv, operands, place_of(line_of(n)) + (2 * column_of(n)));
      COHORT_UNROLL
      for (int to = 0; to < count; ++to)
        sums_[to / atom_values][to % atom_values] = to + 1 < count ? get(to + 1) : sum;
    }
  }

  /// Stops once the sum is NaN. The loop is flat to spare AMD's scalar registers.
  COHORT_DEVICE static float direct_sum(const BandedConv& conv, const BandedOperands& operands,
                                        int place) {
    float sum = 0;
    int image = 0;
    int row = 0;
    int tap = 0;
    COHORT_NO_UNROLL
    while (image < operands.images && !is_nan(sum)) {
      const auto value = [&](const SharedPlanes& planes, int first) {
        const int line = (image * planes.rows.divisor()) + row;
        return widen(shared_load<T>(first + (line * planes.row_pitch) + (2 * tap)));
      };
      sum += value(conv.patch, operands.patch + place) * value(conv.bands, operands.band);
      tap = tap + 1 == operands.width ? 0 : tap + 1;
      row += tap == 0 ? 1 : 0;
      image += row == operands.rows ? 1 : 0;
      row = row == operands.rows ? 0 : row;
    }
    return sum;
  }

  typename Atom::Accumulators sums_[atoms * column_atoms]{};
};

}  // namespace cohort::detail
