#pragma once

#include "cohort/tile/amd/sums.hpp"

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

  COHORT_DEVICE void prepare_step() {}

  /// For each slab, holds the side with fewer atoms in registers while the other passes.
  COHORT_DEVICE void step(Loaded<LoaderA> a, Loaded<LoaderB> b) {
    constexpr bool holds_a = Base::rows < Base::runs;
    constexpr int held_atoms = holds_a ? Base::rows : Base::runs;
    constexpr int passing_atoms = holds_a ? Base::runs : Base::rows;
    constexpr int slabs = step_bytes / atom_bytes;
    // An LDS read takes about as long as eight matrix instructions; gfx942's atom is two.
    constexpr int lead = ceil_div(config.target == Target::gfx942 ? 4 : 8, held_atoms);
    const auto load_side = [&](bool is_a, int atom, int slab) {
      return is_a ? load(a, this->first_row, atom, slab) : load(b, this->first_column, atom, slab);
    };
    Part held[slabs][held_atoms];
    read_ahead<slabs * passing_atoms, lead>(
        [&](int n) {
          const int slab = n / passing_atoms;
          if (n % passing_atoms == 0) {
            COHORT_UNROLL
            for (int h = 0; h < held_atoms; ++h) held[slab][h] = load_side(holds_a, h, slab);
          }
          return load_side(!holds_a, n % passing_atoms, slab);
        },
        [&](int n, const Part& passing) {
          COHORT_UNROLL
          for (int h = 0; h < held_atoms; ++h) {
            const Part& other = held[n / passing_atoms][h];
            auto& sums =
                this->sums[holds_a ? h : n % passing_atoms][holds_a ? n % passing_atoms : h];
            sums = multiply_atom<config.target, T>(holds_a ? other : passing,
                                                   holds_a ? passing : other, sums);
          }
        });
  }

  template <class Items>
  COHORT_DEVICE void end(const Items& /*items*/) {}

 private:
  template <class Side>
  COHORT_DEVICE Part load(Loaded<Side> side, int first, int atom, int slab) const {
    using Tile = typename Side::Tile;
    if constexpr (Tile::major == Major::mn) {
      // What the swizzle ignores goes into the instruction's offset: panel, slab and half.
      constexpr int panel_atoms = Tile::line_elements / atom_side;
      constexpr int ignored = config.target == Target::gfx950 ? 4 : 16;
      const int lines = (atom / panel_atoms * Tile::line_elements) + (slab * atom_depth);
      return load_transposed<config.target>(this->lane, [&](int row, int depth) {
        const int own =
            Tile::offset(first + (atom % panel_atoms * atom_side) + row, depth & ~ignored);
        return side.offset + (config.target == Target::gfx950 ? pin_to_vgpr(own) : own) +
               ((lines + (depth & ignored)) * Tile::pitch);
      });
    } else {
      return this->template chunks<Part>(side.loader, side.offset, first, atom,
                                         slab * static_cast<int>(sizeof(Part)) / chunk_bytes);
    }
  }
};

}  // namespace cohort::detail
