#pragma once

#include <type_traits>

#include "cohort/tile/mma/nvidia/accumulators.hpp"
#include "cohort/tile/view/panel_overlap.hpp"

namespace cohort::detail {

/// Multiplies 16- and 32-bit operands.
template <Config config, class LoaderA, class LoaderB>
class PlainMma : public WarpgroupAccumulators<config> {
  using Base = WarpgroupAccumulators<config>;
  using TileA = typename LoaderA::Tile;
  using TileB = typename LoaderB::Tile;
  using T = typename TileA::Element;

 public:
  /// Whether a step may still be reading shared memory when `step` returns. wgmma would round
  /// fp32 operands, so those use FMAs.
  static constexpr bool is_asynchronous = !std::is_same_v<T, float>;

  using Base::Base;

  template <class Scheduler>
  COHORT_DEVICE void begin(const Scheduler& /*work*/) {
    this->clear();
  }

  /// Starts to add the product of the shared tiles at these offsets, and finishes the step before.
  template <Major b_major = TileB::major>
  COHORT_DEVICE void step(int a_offset, int b_offset) {
    using StepB = SharedTile<Target::sm_90, T, b_major, TileB::rows>;
    if constexpr (is_asynchronous) {
      const std::uint64_t a = a_descriptor(a_offset);
      const std::uint64_t b = matrix_descriptor(b_offset + (this->first_column() * step_bytes));
      multiply<b_major>(a, [&](int k) { return advance_descriptor(b, StepB::offset(0, k)); });
    } else {
      step_on_vector_unit(a_offset, b_offset);
    }
  }

  /// The same where B's panels overlap, for the step that starts at `pixel`.
  COHORT_DEVICE void step(int a_offset, int b_offset, const PanelOverlap& overlap, int pixel) {
    const int column = overlap.width.split(pixel).remainder;
    std::uint64_t b[step_elements<T> / 16];
    COHORT_UNROLL
    for (int k = 0; k < step_elements<T>; k += 16) {
      const int line = overlap.line(column, k);
      b[k / 16] = matrix_descriptor(b_offset + (line * step_bytes), overlap.spacing,
                                    overlap.line(column, k + PanelOverlap::run) - line);
    }
    multiply<Major::mn>(a_descriptor(a_offset), [&](int k) { return b[k / 16]; });
  }

  COHORT_DEVICE void finish_step() {
    if constexpr (is_asynchronous) wgmma_wait<0>();
  }

  template <class Scheduler>
  COHORT_DEVICE void end(const Scheduler& /*work*/) {
    finish_step();
    COHORT_UNROLL
    for (auto& band : this->acc) fence_accumulators(band);
  }

 protected:
  COHORT_DEVICE std::uint64_t a_descriptor(int a_offset) const {
    return matrix_descriptor(a_offset + (this->warpgroup_row() * step_bytes));
  }

  template <Major b_major, class DescriptorOfB>
  COHORT_DEVICE void multiply(std::uint64_t a, const DescriptorOfB& b_at) {
    wgmma_fence();
    COHORT_UNROLL
    for (int k = 0; k < step_elements<T>; k += 16) {
      COHORT_UNROLL
      for (int band = 0; band < Base::bands; ++band) {
        wgmma<T, Base::warpgroup_n, TileA::major == Major::mn, b_major == Major::mn>(
            this->acc[band], advance_descriptor(a, TileA::offset(band * Base::band_pitch, k)),
            b_at(k));
      }
    }
    wgmma_commit();
    wgmma_wait<1>();
  }

  COHORT_DEVICE void step_on_vector_unit(int a_offset, int b_offset) {
    constexpr int width = TileA::major == Major::k && TileB::major == Major::k ? 4 : 1;
    using Values = Vector<float, width>;
    COHORT_NO_UNROLL
    for (int k = 0; k < step_elements<T>; k += width) {
      Values a[Base::rows];
      COHORT_UNROLL
      for (int i = 0; i < Base::rows; ++i)
        a[i] = shared_load<Values>(a_offset + TileA::offset(this->row(i), k));
      COHORT_UNROLL
      for (int j = 0; j < Base::vector_count * 2; ++j) {
        const auto b =
            shared_load<Values>(b_offset + TileB::offset(this->column(j / 2) + (j % 2), k));
        COHORT_UNROLL
        for (int i = 0; i < Base::rows; ++i) {
          float& sum = this->acc[i / 2][Base::place(i, j / 2, j % 2)];
          COHORT_UNROLL
          for (int e = 0; e < width; ++e) sum += a[i][e] * b[e];
        }
      }
    }
  }
};

}  // namespace cohort::detail
