#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/arch/nvidia/matrix.hpp"
#include "cohort/tile/shared_tile.hpp"

namespace cohort::detail {

/// A warpgroup's share of a tile's accumulators. A lane holds `vector_count` vectors of
/// `vector_width` adjacent columns in each of `rows` rows. Rows 2 i and 2 i + 1 of a warp's lanes
/// make up a band of 16 rows.
template <Config config>
class WarpgroupAccumulators {
 protected:
  static constexpr int band_pitch = 64;
  static constexpr int warpgroup_m = config.tile_m / config.waves_m;
  static constexpr int warpgroup_n = config.tile_n / config.waves_n;
  static_assert(warpgroup_m % band_pitch == 0, "on sm_90 a warpgroup takes a multiple of 64 rows");

 public:
  static constexpr int bands = warpgroup_m / band_pitch;
  static constexpr int rows = 2 * bands;
  static constexpr int vector_width = 2;
  static constexpr int vector_count = warpgroup_n / 8;
  /// The lanes that share a row are this many, and this far apart.
  static constexpr int row_lanes = 4;
  static constexpr int row_lane_step = 1;

  /// `wave` is the index among the consumer warps.
  COHORT_DEVICE explicit WarpgroupAccumulators(int wave) : wave_(wave) {}

  COHORT_DEVICE void prepare_step() {}
  COHORT_DEVICE void prepare_store() {}

  COHORT_DEVICE int band_row(int band) const {
    return warpgroup_row() + (wave_ % 4 * 16) + (band * band_pitch);
  }
  COHORT_DEVICE int first_column() const { return wave_ / 4 % config.waves_n * warpgroup_n; }
  COHORT_DEVICE int row(int i) const { return band_row(i / 2) + (i % 2 * 8) + (lane_index() / 4); }
  COHORT_DEVICE int column(int j) const {
    return first_column() + (8 * j) + (lane_index() % 4 * vector_width);
  }

  COHORT_DEVICE float get(int i, int j, int element) const {
    return acc[i / 2][place(i, j, element)];
  }
  COHORT_DEVICE void set(int i, int j, int element, float value) {
    acc[i / 2][place(i, j, element)] = value;
  }

 protected:
  COHORT_DEVICE int warpgroup_row() const { return wave_ / 4 / config.waves_n * warpgroup_m; }

  COHORT_DEVICE static constexpr int place(int i, int j, int element) {
    return (4 * j) + (i % 2 * vector_width) + element;
  }

  COHORT_DEVICE void clear() {
    COHORT_UNROLL
    for (auto& band : acc) {
      COHORT_UNROLL
      for (float& sum : band) sum = 0;
      fence_accumulators(band);
    }
  }

  float acc[bands][warpgroup_n / 2];

 private:
  int wave_;
};

}  // namespace cohort::detail
