#pragma once

#include <cstdint>

#include "cohort/arch/nvidia/wave_atom.hpp"
#include "cohort/tile/mma/nvidia/mma.hpp"
#include "cohort/tile/packed.hpp"

namespace cohort::detail {

/// Multiplies fp32 on the tensor cores, which keep 11 bits of each operand. So each value is split
/// into a high and a low part, and all products but that of the low parts are added. Where the
/// Problem allows_tf32(), the high parts alone are multiplied.
///
/// A's parts go to registers. B's must be K-major in shared memory, so all consumers write them to
/// one of two places at `scratch`, while the step before is multiplied from the other.
template <Config config, class LoaderA, class LoaderB, int scratch>
class SplitTf32Mma : public PlainMma<config, LoaderA, LoaderB> {
  using Base = PlainMma<config, LoaderA, LoaderB>;
  using TileA = typename LoaderA::Tile;
  using TileB = typename LoaderB::Tile;
  using Part = SharedTile<Target::sm_90, float, Major::k, config.tile_n>;
  static constexpr int columns = Base::warpgroup_n;
  static constexpr int slices = step_elements<float> / 8;
  static constexpr int threads = mma_threads(config);

 public:
  static constexpr bool is_asynchronous = true;

  using Base::Base;

  template <class Scheduler>
  COHORT_DEVICE void begin(const Scheduler& work) {
    this->clear();
    forget_products();
    splits_ = !work.problem().allows_tf32();
    a_offset_ = none;
  }

  COHORT_DEVICE void step(int a_offset, int b_offset) {
    place_ ^= 2 * Part::bytes;
    stage_b(b_offset);
    fence_async_proxy();
    finish_step();
    // Past this, no warpgroup reads the other place any more.
    consumer_barrier<threads>();
    a_offset_ = a_offset;
    Parts a[slices];
    COHORT_UNROLL
    for (int s = 0; s < slices; ++s) {
      a[s] = split(read_a(s));
      fence_accumulators(a[s].high.values);
      fence_accumulators(a[s].low.values);
    }
    if (splits_) {
      multiply<true>(a);
    } else {
      multiply<false>(a);
    }
  }

  /// An operand that is Inf or NaN, or overflows as it is rounded, makes each product that it
  /// reaches NaN. FMAs then repeat the warp's step.
  COHORT_DEVICE void finish_step() {
    wgmma_wait<0>();
    fence_accumulators(products_);
    if (a_offset_ == none) return;
    // A NaN reaches a whole row or column, so half of the products meet every one.
    float probes[2]{};
    COHORT_UNROLL
    for (int i = 0; i < columns / 2; i += 4) probes[i / 4 % 2] += products_[i] + products_[i + 3];
    if (any_lane(!is_finite(probes[0] + probes[1]))) {
      this->step_on_vector_unit(a_offset_, a_offset_ + TileA::bytes);
      wave_barrier();
      forget_products();
    } else {
      // The tensor cores truncate their sums, so each step's are added here.
      COHORT_UNROLL
      for (int i = 0; i < columns / 2; ++i) this->acc[0][i] += products_[i];
    }
    a_offset_ = none;
  }

  template <class Scheduler>
  COHORT_DEVICE void end(const Scheduler& /*work*/) {
    finish_step();
  }

 private:
  static constexpr int none = -1;

  /// To the compiler wgmma always reads them, so they would keep their registers up to here.
  COHORT_DEVICE void forget_products() {
    COHORT_UNROLL
    for (float& product : products_) product = 0;
  }

  struct Parts {
    Words<4> high;
    Words<4> low;
  };

  COHORT_DEVICE static Parts split(const Words<4>& values) {
    Parts parts;
    COHORT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const auto value = bit_cast<float>(values[i]);
      // Veltkamp's split, which rounds to nearest.
      const float spread = fmaf(value, 0x1p13F, value);
      const float high = spread - (spread - value);
      parts.high[i] = bit_cast<std::uint32_t>(high);
      parts.low[i] = bit_cast<std::uint32_t>(value - high);
    }
    return parts;
  }

  COHORT_DEVICE void put(int offset, const Words<4>& values) const {
    const Parts parts = split(values);
    shared_store(scratch + place_ + offset, parts.high);
    if (splits_) shared_store(scratch + place_ + offset + Part::bytes, parts.low);
  }

  COHORT_DEVICE void stage_b(int b_offset) const {
    const int thread = thread_index() & (threads - 1);
    if constexpr (TileB::major == Major::k) {
      COHORT_UNROLL
      for (int first = 0; first < Part::bytes; first += threads * chunk_bytes) {
        const int offset = first + (thread * chunk_bytes);
        put(offset, shared_load<Words<4>>(b_offset + offset));
      }
    } else {
      // Blocks of 4 x 4 are transposed, and dealt out so that neither side has bank conflicts.
      constexpr int blocks = Part::bytes / chunk_bytes / 4;
      COHORT_UNROLL
      for (int first = 0; first < blocks; first += threads) {
        const int block = first + thread;
        if (block >= blocks) break;
        const int row = 4 * ((block / 64 * 8) + (block % 8));
        const int depth = 4 * ((block ^ (block / 8)) % 8);
        Words<4> lines[4];
        COHORT_UNROLL
        for (int i = 0; i < 4; ++i)
          lines[i] = shared_load<Words<4>>(b_offset + TileB::offset(row, depth + i));
        COHORT_UNROLL
        for (int j = 0; j < 4; ++j)
          put(Part::offset(row + j, depth), {lines[0][j], lines[1][j], lines[2][j], lines[3][j]});
      }
    }
  }

  COHORT_DEVICE Words<4> read_a(int slice) const {
    const int lane = lane_index();
    const auto offset = [&](int row, int depth) {
      return a_offset_ + TileA::offset(this->band_row(0) + row, (8 * slice) + depth);
    };
    if constexpr (TileA::major == Major::k) {
      // ldmatrix gives each lane a pair of 16-bit values, which here is one float.
      return WaveAtom<Target::sm_90, f16>::load_rows(
          [&](int /*piece*/) { return offset(lane % 16, lane / 16 * 4); });
    } else {
      Words<4> values;
      COHORT_UNROLL
      for (int i = 0; i < 4; ++i)
        values[i] =
            shared_load<std::uint32_t>(offset((i % 2 * 8) + (lane / 4), (i / 2 * 4) + (lane % 4)));
      return values;
    }
  }

  template <bool splits>
  COHORT_DEVICE void multiply(const Parts (&a)[slices]) {
    const std::uint64_t first =
        matrix_descriptor(scratch + place_ + (this->first_column() * step_bytes));
    const auto b = [&](int part, int s) {
      return advance_descriptor(first, (part * Part::bytes) + Part::offset(0, 8 * s));
    };
    wgmma_fence();
    // The small terms come first, or each would be truncated beside the large ones.
    COHORT_UNROLL
    for (int s = 0; s < (splits ? slices : 0); ++s) {
      wgmma_tf32<columns>(products_, a[s].low.values, b(0, s), s != 0);
      wgmma_tf32<columns>(products_, a[s].high.values, b(1, s), true);
    }
    COHORT_UNROLL
    for (int s = 0; s < slices; ++s)
      wgmma_tf32<columns>(products_, a[s].high.values, b(0, s), splits || s != 0);
    wgmma_commit();
  }

  float products_[columns / 2]{};
  int place_ = 0;
  /// Of the step under way, whose B follows its A.
  int a_offset_ = none;
  bool splits_ = true;
};

}  // namespace cohort::detail
