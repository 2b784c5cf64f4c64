#pragma once

#include "cohort/tile/amd_sums.hpp"

namespace cohort::detail {

/// Multiplies 16- and 32-bit operands.
template <Config config, class LoaderA, class LoaderB>
class Multiply : public WaveSums<config> {
  using Base = WaveSums<config>;
  using T = typename LoaderA::Tile::Element;
  using Part = Fragment<config.target>;
  static constexpr int atom_depth = atom_bytes / sizeof(T);

 public:
  template <class Items>
  COHORT_DEVICE void begin(const Items& /*items*/) {
    this->clear();
  }

  COHORT_DEVICE void step(Loaded<LoaderA> a, Loaded<LoaderB> b) {
    COHORT_UNROLL
    for (int slab = 0; slab < step_bytes / atom_bytes; ++slab) {
      Part columns[Base::runs];
      COHORT_UNROLL
      for (int j = 0; j < Base::runs; ++j) columns[j] = load(b, this->first_column, j, slab);
      COHORT_UNROLL
      for (int i = 0; i < Base::rows; ++i) {
        const Part row = load(a, this->first_row, i, slab);
        COHORT_UNROLL
        for (int j = 0; j < Base::runs; ++j) {
          this->sums[i][j] = multiply_atom<config.target, T>(row, columns[j], this->sums[i][j]);
        }
      }
    }
  }

  template <class Items>
  COHORT_DEVICE void end(const Items& /*items*/) {}

 private:
  template <class Side>
  COHORT_DEVICE Part load(Loaded<Side> side, int first, int atom, int slab) const {
    using Tile = typename Side::Tile;
    if constexpr (Tile::major == Major::mn) {
      return load_transposed<config.target>(this->lane, [&](int row, int depth) {
        return side.offset +
               Tile::offset(first + (atom * atom_side) + row, (slab * atom_depth) + depth);
      });
    } else {
      return this->template chunks<Part>(side.loader, side.offset, first, atom,
                                         slab * static_cast<int>(sizeof(Part)) / chunk_bytes);
    }
  }
};

}  // namespace cohort::detail
