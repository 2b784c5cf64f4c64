#pragma once

#include <type_traits>

#include "cohort/arch/device.hpp"
#include "cohort/arch/nvidia/matrix.hpp"
#include "cohort/tile/shared_tile.hpp"

namespace cohort::detail {

/// A warpgroup's share of a tile's sums. A lane holds `runs` runs of `run` columns in each of
/// `rows` rows. Rows 2 i and 2 i + 1 of a warp's lanes make up a band of 16 rows.
template <Config config, class TileA, class TileB>
class Multiply {
  using T = typename TileA::Element;
  static constexpr int band_pitch = 64;
  static constexpr int team_m = config.tile_m / config.waves_m;
  static constexpr int team_n = config.tile_n / config.waves_n;
  static_assert(team_m % band_pitch == 0, "on sm_90 a warpgroup takes a multiple of 64 rows");

 public:
  static constexpr int bands = team_m / band_pitch;
  static constexpr int rows = 2 * bands;
  static constexpr int run = 2;
  static constexpr int runs = team_n / 8;
  /// The tensor cores would round fp32 operands, so those go to the vector unit.
  static constexpr bool is_asynchronous = !std::is_same_v<T, float>;

  /// `wave` counts the multiplying warps.
  COHORT_DEVICE explicit Multiply(int wave)
      : team_row_(wave / 4 / config.waves_n * team_m),
        wave_row_(team_row_ + (wave % 4 * 16)),
        first_column_(wave / 4 % config.waves_n * team_n) {}

  COHORT_DEVICE void clear() {
    COHORT_UNROLL
    for (auto& band : sums_) {
      COHORT_UNROLL
      for (float& sum : band) sum = 0;
      pin_sums(band);
    }
  }

  /// Starts to add the product of the shared tiles at these offsets.
  COHORT_DEVICE void step(int a_offset, int b_offset) {
    if constexpr (is_asynchronous) {
      const std::uint64_t a = matrix_descriptor(a_offset + (team_row_ * step_bytes));
      const std::uint64_t b = matrix_descriptor(b_offset + (first_column_ * step_bytes));
      begin_matrix_batch();
      COHORT_UNROLL
      for (int k = 0; k < step_elements<T>; k += 16) {
        COHORT_UNROLL
        for (int band = 0; band < bands; ++band) {
          start_matrix_multiply<T, team_n, TileA::major == Major::mn, TileB::major == Major::mn>(
              sums_[band], advance_descriptor(a, TileA::offset(band * band_pitch, k)),
              advance_descriptor(b, TileB::offset(0, k)));
        }
      }
      end_matrix_batch();
    } else {
      step_on_vector_unit(a_offset, b_offset);
    }
  }

  /// Waits until only the last `pending` steps may still read shared memory. The sums are
  /// readable once that is none.
  template <int pending>
  COHORT_DEVICE void await() {
    if constexpr (is_asynchronous) await_matrix_batches<pending>();
    if constexpr (pending == 0) {
      COHORT_UNROLL
      for (auto& band : sums_) pin_sums(band);
    }
  }

  COHORT_DEVICE int band_row(int band) const { return wave_row_ + (band * band_pitch); }
  COHORT_DEVICE int first_column() const { return first_column_; }
  COHORT_DEVICE int row(int i) const { return band_row(i / 2) + (i % 2 * 8) + (lane_index() / 4); }
  COHORT_DEVICE int column(int j) const {
    return first_column_ + (8 * j) + (lane_index() % 4 * run);
  }

  COHORT_DEVICE float sum(int i, int j, int element) const {
    return sums_[i / 2][place(i, j, element)];
  }

 private:
  COHORT_DEVICE static constexpr int place(int i, int j, int element) {
    return (4 * j) + (i % 2 * run) + element;
  }

  COHORT_DEVICE void step_on_vector_unit(int a_offset, int b_offset) {
    using Four = Vector<float, 4>;
    COHORT_NO_UNROLL
    for (int k = 0; k < step_elements<T>; k += 4) {
      Four a[rows];
      COHORT_UNROLL
      for (int i = 0; i < rows; ++i) a[i] = shared_load<Four>(a_offset + TileA::offset(row(i), k));
      COHORT_UNROLL
      for (int j = 0; j < runs * run; ++j) {
        const auto b = shared_load<Four>(b_offset + TileB::offset(column(j / run) + (j % run), k));
        COHORT_UNROLL
        for (int i = 0; i < rows; ++i) {
          float& sum = sums_[i / 2][place(i, j / run, j % run)];
          COHORT_UNROLL
          for (int e = 0; e < 4; ++e) sum += a[i][e] * b[e];
        }
      }
    }
  }

  int team_row_;
  int wave_row_;
  int first_column_;
  float sums_[bands][team_n / 2];
};

}  // namespace cohort::detail
