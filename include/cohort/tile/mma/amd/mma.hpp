#pragma once

#include "cohort/tile/mma/amd/accumulators.hpp"

namespace cohort::detail {

/// sm_90's, declared so that code which asks `config.target` may name it.
template <Config config, class LoaderA, class LoaderB, int scratch>
class SplitTf32Mma;

/// Multiplies 16- and 32-bit operands.
template <Config config, class LoaderA, class LoaderB>
class PlainMma : public WaveAccumulators<config> {
  using Base = WaveAccumulators<config>;
  using T = typename LoaderA::Tile::Element;
  using Part = Fragment<config.target>;
  static constexpr int atom_depth = atom_bytes / sizeof(T);

 public:
  using Base::Base;
  static constexpr int k_blocks = step_bytes / atom_bytes;
  using LineA = Vector<Part, k_blocks>;
  using LineB = LineA;

  template <class Scheduler>
  COHORT_DEVICE void begin(const Scheduler& /*work*/) {
    this->clear();
  }

  COHORT_DEVICE void prepare_step() {}

  /// For each k-block, holds the operand with fewer atoms in registers and streams the other.
  COHORT_DEVICE void step(Loaded<LoaderA> a, Loaded<LoaderB> b) {
    constexpr bool holds_a = holds_rows(config);
    constexpr int held_atoms = holds_a ? Base::rows : Base::vector_count;
    constexpr int passing_atoms = holds_a ? Base::vector_count : Base::rows;
    // Assumes that an LDS read lasts about eight matrix instructions; gfx942's atom is two.
    constexpr int lead = ceil_div(config.target == Target::gfx942 ? 4 : 8, held_atoms);
    const auto load_side = [&](bool is_a, int atom, int k_block) {
      return is_a ? load(a, this->first_row, atom, k_block)
                  : load(b, this->first_column, atom, k_block);
    };
    Part held[k_blocks][held_atoms];
    read_ahead<k_blocks * passing_atoms, lead>(
        [&](int n) {
          const int k_block = n / passing_atoms;
          if (n % passing_atoms == 0) {
            COHORT_UNROLL
            for (int h = 0; h < held_atoms; ++h) held[k_block][h] = load_side(holds_a, h, k_block);
          }
          return load_side(!holds_a, n % passing_atoms, k_block);
        },
        [&](int n, const Part& passing) {
          COHORT_UNROLL
          for (int h = 0; h < held_atoms; ++h) {
            const Part& other = held[n / passing_atoms][h];
            auto& acc = this->acc[holds_a ? h : n % passing_atoms][holds_a ? n % passing_atoms : h];
            acc = multiply_atom<config.target, T>(holds_a ? other : passing,
                                                  holds_a ? passing : other, acc);
          }
        });
  }

  COHORT_DEVICE void step(int a_offset, int b_offset) {
    static_assert(LoaderA::Tile::bytes != 0 && LoaderB::Tile::bytes != 0);
    step({nullptr, a_offset}, {nullptr, b_offset});
  }

  COHORT_DEVICE void finish_step() {}

  template <class Scheduler>
  COHORT_DEVICE void end(const Scheduler& /*work*/) {}

  // For SlicedMma.
  COHORT_DEVICE LineA read_a(Loaded<LoaderA> a, int i) const {
    return {load(a, this->first_row, i, 0), load(a, this->first_row, i, 1)};
  }

  COHORT_DEVICE LineB read_b(Loaded<LoaderB> b, int j) const {
    return {load(b, this->first_column, j, 0), load(b, this->first_column, j, 1)};
  }

  COHORT_DEVICE void multiply(int i, int j, int k_block, const LineA& a, const LineB& b) {
    this->acc[i][j] = multiply_atom<config.target, T>(a[k_block], b[k_block], this->acc[i][j]);
  }

 private:
  template <class Side>
  COHORT_DEVICE Part load(Loaded<Side> side, int first, int atom, int k_block) const {
    using Tile = typename Side::Tile;
    if constexpr (Tile::major == Major::mn && sizeof(T) == 4) {
      // No transposing read takes words, but an fp32 instruction is slow enough for single ones.
      constexpr int panel_atoms = Tile::line_elements / atom_side;
      const int row = first + (atom % panel_atoms * atom_side) + (this->lane % atom_side);
      const int panel = side.offset + (atom / panel_atoms * Tile::line_elements * Tile::pitch);
      Part part;
      COHORT_UNROLL
      for (int n = 0; n < static_cast<int>(sizeof part / sizeof(T)); ++n) {
        const int chunk = (n / 4 * Base::row_lanes) + (this->lane / atom_side);
        part[n / 4][n % 4] =
            shared_load<std::uint32_t>(panel + (k_block * atom_depth * Tile::pitch) +
                                       Tile::offset(row, (4 * chunk) + (n % 4)));
      }
      return part;
    } else if constexpr (Tile::major == Major::mn) {
      // What the swizzle ignores goes into the instruction's offset: panel, k-block and half.
      constexpr int panel_atoms = Tile::line_elements / atom_side;
      constexpr int ignored = config.target == Target::gfx950 ? 4 : 16;
      const int lines = (atom / panel_atoms * Tile::line_elements) + (k_block * atom_depth);
      return load_transposed<config.target>(this->lane, [&](int row, int depth) {
        const int own =
            Tile::offset(first + (atom % panel_atoms * atom_side) + row, depth & ~ignored);
        return side.offset + (config.target == Target::gfx950 ? pin_to_vgpr(own) : own) +
               ((lines + (depth & ignored)) * Tile::pitch);
      });
    } else {
      return this->template chunks<Part>(side.loader, side.offset, first, atom,
                                         k_block * static_cast<int>(sizeof(Part)) / chunk_bytes);
    }
  }
};

}  // namespace cohort::detail
