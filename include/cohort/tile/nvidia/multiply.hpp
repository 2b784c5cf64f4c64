#pragma once

#include <type_traits>

#include "cohort/tile/nvidia/sums.hpp"

namespace cohort::detail {

/// Multiplies 16- and 32-bit operands.
template <Config config, class LoaderA, class LoaderB>
class Multiply : public TeamSums<config> {
  using Base = TeamSums<config>;
  using TileA = typename LoaderA::Tile;
  using TileB = typename LoaderB::Tile;
  using T = typename TileA::Element;

 public:
  /// Whether a step may still be reading shared memory when `step` returns. The tensor cores would
  /// round fp32 operands, so those go to the vector unit.
  static constexpr bool is_asynchronous = !std::is_same_v<T, float>;

  using Base::Base;

  template <class Items>
  COHORT_DEVICE void begin(const Items& /*items*/) {
    this->clear();
  }

  /// Starts to add the product of the shared tiles at these offsets, and finishes the step before.
  template <Major b_major = TileB::major>
  COHORT_DEVICE void step(int a_offset, int b_offset) {
    using StepB = SharedTile<Target::sm_90, T, b_major, TileB::rows>;
    if constexpr (is_asynchronous) {
      const std::uint64_t a = matrix_descriptor(a_offset + (this->team_row() * step_bytes));
      const std::uint64_t b = matrix_descriptor(b_offset + (this->first_column() * step_bytes));
      begin_matrix_batch();
      COHORT_UNROLL
      for (int k = 0; k < step_elements<T>; k += 16) {
        COHORT_UNROLL
        for (int band = 0; band < Base::bands; ++band) {
          start_matrix_multiply<T, Base::team_n, TileA::major == Major::mn, b_major == Major::mn>(
              this->sums[band], advance_descriptor(a, TileA::offset(band * Base::band_pitch, k)),
              advance_descriptor(b, StepB::offset(0, k)));
        }
      }
      end_matrix_batch();
      await_matrix_batches<1>();
    } else {
      step_on_vector_unit(a_offset, b_offset);
    }
  }

  template <class Items>
  COHORT_DEVICE void end(const Items& /*items*/) {
    if constexpr (is_asynchronous) await_matrix_batches<0>();
    COHORT_UNROLL
    for (auto& band : this->sums) pin_sums(band);
  }

 private:
  COHORT_DEVICE void step_on_vector_unit(int a_offset, int b_offset) {
    using Four = Vector<float, 4>;
    COHORT_NO_UNROLL
    for (int k = 0; k < step_elements<T>; k += 4) {
      Four a[Base::rows];
      COHORT_UNROLL
      for (int i = 0; i < Base::rows; ++i)
        a[i] = shared_load<Four>(a_offset + TileA::offset(this->row(i), k));
      COHORT_UNROLL
      for (int j = 0; j < Base::runs * 2; ++j) {
        const auto b =
            shared_load<Four>(b_offset + TileB::offset(this->column(j / 2) + (j % 2), k));
        COHORT_UNROLL
        for (int i = 0; i < Base::rows; ++i) {
          float& sum = this->sums[i / 2][Base::place(i, j / 2, j % 2)];
          COHORT_UNROLL
          for (int e = 0; e < 4; ++e) sum += a[i][e] * b[e];
        }
      }
    }
  }
};

}  // namespace cohort::detail
