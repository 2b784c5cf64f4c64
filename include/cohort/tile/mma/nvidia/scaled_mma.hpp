#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/tile/load/loader.hpp"
#include "cohort/tile/load/nvidia/scales.hpp"
#include "cohort/tile/mma/nvidia/accumulators.hpp"

namespace cohort::detail {

/// Multiplies 8-bit operands, and applies their scales. wgmma accumulates fp8 products with reduced
/// precision, so each K step starts from zero, a `piece` of the tile's columns at a time, and is
/// then added in fp32. While one warpgroup adds, the other has the tensor cores.
template <Config config, class LoaderA, class LoaderB, Scaling scaling>
class ScaledMma : public WarpgroupAccumulators<config> {
  using Base = WarpgroupAccumulators<config>;
  using A = typename LoaderA::Tile::Element;
  using B = typename LoaderB::Tile::Element;
  static constexpr bool is_lean = has_few_registers(config);
  static constexpr bool only_tma =
      LoaderA::arrival == Arrival::bytes && LoaderB::arrival == Arrival::bytes;
  /// Beside 128 accumulators, a wide piece leaves no registers for gathering or per-column scales.
  static constexpr bool has_room =
      Base::warpgroup_n <= 128 || (is_lean ? only_tma : scaling == Scaling::after_sum);
  static constexpr int piece = Base::warpgroup_n % 128 == 0 && has_room ? 128 : 64;
  static constexpr int blocks = scaling == Scaling::mx ? 4 : 1;
  /// A kernel with few registers has one scale for 128 columns. Otherwise each column has its own.
  static constexpr bool by_columns = !is_lean || scaling == Scaling::after_sum;
  static constexpr int word_columns = by_columns ? 32 : 128;
  static_assert(!is_lean || scaling != Scaling::mx, "MX scales need a smaller tile");

 public:
  static constexpr bool is_asynchronous = false;

  using Base::Base;

  template <class Scheduler>
  COHORT_DEVICE void begin(const Scheduler& work) {
    this->clear();
    COHORT_UNROLL
    for (std::uint32_t& bits : product_) bits = 0;
    if constexpr (scaling != Scaling::after_sum) {
      if (work.steps() != 0) begin_scales(work);
    }
  }

  COHORT_DEVICE void step(int a_offset, int b_offset) {
    const std::uint64_t a = matrix_descriptor(a_offset + (this->warpgroup_row() * step_bytes));
    const std::uint64_t b = matrix_descriptor(b_offset + (this->first_column() * step_bytes));
    const auto start = [&](int block, int band, int first) {
      start_piece(product_,
                  advance_descriptor(a, (band * Base::band_pitch * step_bytes) + (32 * block)),
                  advance_descriptor(b, (first * step_bytes) + (32 * block)));
    };
    // With one scale block a step, the next scales are fetched while the first piece's wgmma runs.
    if constexpr (blocks == 1) start(0, 0, 0);
    const auto a_scales = scales_.a.fetched();
    const auto b_scales = scales_.b.fetched();
    if constexpr (scaling != Scaling::after_sum) scales_.fetch_next();
    COHORT_NO_UNROLL
    for (int block = 0; block < blocks; ++block) {
      COHORT_UNROLL
      for (int band = 0; band < Base::bands; ++band) {
        COHORT_UNROLL
        for (int first = 0; first < Base::warpgroup_n; first += piece) {
          if (blocks > 1 || band > 0 || first > 0) start(block, band, first);
          wgmma_wait<0>();
          fence_accumulators(product_);
          add(product_, band, first / 8, block, a_scales, b_scales);
        }
      }
    }
  }

  COHORT_DEVICE void finish_step() {}

  template <class Scheduler>
  COHORT_DEVICE void end(const Scheduler& work) {
    if constexpr (scaling == Scaling::after_sum &&
                  TraitsOf<std::remove_cvref_t<decltype(work.problem())>>::has_scales) {
      if (work.steps() == 0 || !work.problem().is_scaled()) return;
      begin_scales(work);
      COHORT_UNROLL
      for (int j = 0; j < Base::vector_count * 2; ++j) {
        const float factor = column_scale(scales_.b.fetched(), j / 2, j % 2, 0);
        COHORT_UNROLL
        for (int i = 0; i < Base::rows; ++i) {
          this->acc[i / 2][Base::place(i, j / 2, j % 2)] *= factor * scales_.a.fetched().value(i);
        }
      }
    }
  }

 private:
  template <class Scheduler>
  COHORT_DEVICE void begin_scales(const Scheduler& work) {
    const int lane = opaque(by_columns ? lane_index() : 0);
    scales_.begin(
        work, [&](int i) { return this->row(i); },
        [&](int word) { return this->first_column() + (word * word_columns) + lane; });
  }

  COHORT_DEVICE static void start_piece(std::uint32_t (&product)[piece / 2], std::uint64_t a,
                                        std::uint64_t b) {
    wgmma_fence();
    wgmma_8bit<A, B, piece, false>(product, a, b);
    COHORT_UNROLL
    for (int k = 32; k < step_bytes / blocks; k += 32) {
      wgmma_8bit<A, B, piece, true>(product, advance_descriptor(a, k), advance_descriptor(b, k));
    }
    wgmma_commit();
  }

  template <class ScalesB>
  COHORT_DEVICE static float column_scale(const ScalesB& scales, int j, int element, int block) {
    const float scale = scales.value(j * 8 / word_columns, block);
    return by_columns ? shuffle(scale, (j % 4 * 8) + (lane_index() % 4 * 2) + element) : scale;
  }

  template <class ScalesA, class ScalesB>
  COHORT_DEVICE void add(const std::uint32_t (&product)[piece / 2], int band, int first_vector,
                         int block, const ScalesA& a_scales, const ScalesB& b_scales) {
    COHORT_UNROLL
    for (int j = 0; j < piece / 4; ++j) {
      const int vector = first_vector + (j / 2);
      const float factor =
          scaling == Scaling::after_sum ? 1 : column_scale(b_scales, vector, j % 2, block);
      COHORT_UNROLL
      for (int i = 2 * band; i < (2 * band) + 2; ++i) {
        const std::uint32_t bits = product[Base::place(i, j / 2, j % 2)];
        const float value = std::is_same_v<A, std::int8_t> ? static_cast<float>(bit_cast<int>(bits))
                                                           : bit_cast<float>(bits);
        this->acc[band][Base::place(i, vector, j % 2)] +=
            scaling == Scaling::after_sum ? value : value * (factor * a_scales.value(i, block));
      }
    }
  }

  // One array for all pieces, or ptxas starts a piece before it has added the last, and spills.
  std::uint32_t product_[piece / 2];
  StepScales<scaling, Base::rows, Base::warpgroup_n / word_columns> scales_;
};

}  // namespace cohort::detail
