#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/amd/byte_matrix.hpp"
#include "cohort/tile/amd_sums.hpp"
#include "cohort/tile/byte_formats.hpp"
#include "cohort/tile/lane_scales.hpp"

namespace cohort::detail {

/// Multiplies 8- and 4-bit operands, and applies their scales. A lane fetches the scales of its own
/// line of each atom, and gets those of its sums' columns from other lanes.
template <Config config, class LoaderA, class LoaderB, Scaling scaling>
class ByteMultiply : public WaveSums<config> {
  using Base = WaveSums<config>;
  using A = typename LoaderA::Tile::Element;
  using B = typename LoaderB::Tile::Element;
  static constexpr Target target = config.target;
  using Atom = AtomSums<target>;

 public:
  template <class Items>
  COHORT_DEVICE void begin(const Items& items) {
    this->clear();
    if constexpr (scaling != Scaling::after_sum) {
      if (items.steps() != 0) begin_scales(items);
    }
  }

  COHORT_DEVICE void step(Loaded<LoaderA> a, Loaded<LoaderB> b) {
    const auto a_scales = scales_.a.fetched();
    const auto b_scales = scales_.b.fetched();
    if constexpr (scaling != Scaling::after_sum) scales_.fetch_next();
    if constexpr (scaling == Scaling::mx && target == Target::gfx942) {
      step_by_blocks(a.offset, b.offset, a_scales, b_scales);
    } else {
      Line<target, A> lines[Base::rows];
      COHORT_UNROLL
      for (int i = 0; i < Base::rows; ++i) {
        lines[i] =
            this->template chunks<Line<target, A>>(a.loader, a.offset, this->first_row, i, 0);
      }
      COHORT_UNROLL
      for (int j = 0; j < Base::runs; ++j) {
        const auto column =
            this->template chunks<Line<target, B>>(b.loader, b.offset, this->first_column, j, 0);
        const Atom factors = scaling == Scaling::block ? spread(b_scales.value(j)) : Atom(0);
        COHORT_UNROLL
        for (int i = 0; i < Base::rows; ++i) {
          Atom& sums = this->sums[i][j];
          if constexpr (scaling == Scaling::mx) {
            sums = multiply_scaled<target, A, B>(lines[i], column, a_scales.words[i],
                                                 b_scales.words[j], this->lane, sums);
          } else if constexpr (scaling == Scaling::block) {
            sums += add_product(lines[i], column, 0) * (factors * a_scales.value(i));
          } else {
            sums = add_product(lines[i], column, sums);
          }
        }
      }
    }
  }

  template <class Items>
  COHORT_DEVICE void end(const Items& items) {
    if constexpr (scaling == Scaling::after_sum && HasScales<typename Items::Work>) {
      if (items.steps() == 0 || !items.problem().has_scales()) return;
      begin_scales(items);
      COHORT_UNROLL
      for (int j = 0; j < Base::runs; ++j) {
        const Atom factors = spread(scales_.b.fetched().value(j));
        COHORT_UNROLL
        for (int i = 0; i < Base::rows; ++i)
          this->sums[i][j] *= factors * scales_.a.fetched().value(i);
      }
    }
  }

 private:
  template <class Items>
  COHORT_DEVICE void begin_scales(const Items& items) {
    const int line = opaque(this->lane) & 15;
    scales_.begin(
        items, [&](int i) { return this->first_row + (i * atom_side) + line; },
        [&](int j) { return this->first_column + (j * atom_side) + line; });
  }

  /// From the scale of each lane's line of B to those of this lane's columns.
  COHORT_DEVICE Atom spread(float scale) const {
    Atom factors;
    COHORT_UNROLL
    for (int e = 0; e < Base::run; ++e)
      factors[e] = shuffle(scale, (this->lane / atom_side * Base::run) + e);
    return factors;
  }

  COHORT_DEVICE static Atom add_product(const Line<target, A>& a, const Line<target, B>& b,
                                        Atom sums) {
    if constexpr (std::is_same_v<A, std::int8_t>) {
      return sums + multiply_int8<target>(a, b);
    } else {
      return multiply_fp8<target, A, B>(a, b, sums);
    }
  }

  /// What FNUZ codes of a format have to be multiplied by.
  template <class T>
  static constexpr float fnuz_factor =
      is_fp8(CodeFormatOf<T>::value) && !is_fnuz(CodeFormatOf<T>::value) ? 2 : 1;

  template <class Tile>
  COHORT_DEVICE std::int64_t read_as_fnuz(int offset, int first, int atom, int block) const {
    constexpr CodeFormat format = CodeFormatOf<typename Tile::Element>::value;
    using Pair = Vector<std::uint32_t, 2>;
    const int eighth = (4 * block) + (this->lane / atom_side);
    if constexpr (format == CodeFormat::e2m1) {
      const auto codes = this->template read<std::uint32_t, Tile>(offset, first, atom, 4 * eighth);
      return bit_cast<std::int64_t>(Pair{expand_fp4<true>(codes), expand_fp4<true>(codes >> 16U)});
    } else {
      Pair codes = this->template read<Pair, Tile>(offset, first, atom, 8 * eighth);
      if constexpr (!is_fnuz(format))
        codes = {halve_as_fnuz<format>(codes[0]), halve_as_fnuz<format>(codes[1])};
      return bit_cast<std::int64_t>(codes);
    }
  }

  /// gfx942 has no scaled instruction, but one that is exactly a block deep.
  template <class ScalesA, class ScalesB>
  COHORT_DEVICE void step_by_blocks(int a_offset, int b_offset, const ScalesA& a_scales,
                                    const ScalesB& b_scales) {
    COHORT_NO_UNROLL
    for (int block = 0; block < 4; ++block) {
      std::int64_t lines[Base::rows];
      COHORT_UNROLL
      for (int i = 0; i < Base::rows; ++i) {
        lines[i] = read_as_fnuz<typename LoaderA::Tile>(a_offset, this->first_row, i, block);
      }
      COHORT_UNROLL
      for (int j = 0; j < Base::runs; ++j) {
        const auto column =
            read_as_fnuz<typename LoaderB::Tile>(b_offset, this->first_column, j, block);
        const Atom factors = spread(b_scales.value(j, block));
        COHORT_UNROLL
        for (int i = 0; i < Base::rows; ++i) {
          const Atom product =
              multiply_fnuz<CodeFormatOf<A>::value, CodeFormatOf<B>::value>(lines[i], column, 0);
          this->sums[i][j] +=
              product * (fnuz_factor<A> * fnuz_factor<B>)*(factors * a_scales.value(i, block));
        }
      }
    }
  }

  StepScales<scaling, Base::rows, Base::runs> scales_;
};

}  // namespace cohort::detail
