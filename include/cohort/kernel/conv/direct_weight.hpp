#pragma once

#include <cstdint>

#include "cohort/tile/load/plane_patch.hpp"
#include "cohort/tile/mma/shared_sum.hpp"

namespace cohort::detail {

struct DirectWeightParams {
  DirectConv conv;
  int splits;
  float* partials;  ///< By channel, split and tap. A split is a piece of a set of images.
};

/// Backward-weight of a DirectConv.
template <class T, SquareFilter filter>
struct DirectWeightGradient {
  using Params = DirectWeightParams;

  static constexpr int threads = direct_threads;
  static constexpr int blocks_per_unit = filter.blocks_per_unit(true);
  /// The taps that are added up at once. An odd count keeps the threads on different banks.
  static constexpr int at_once = min(filter.taps(), 25);
  static constexpr int shared_bytes = 4 * at_once * threads;

  COHORT_DEVICE static void run(const Params& params) {
    const DirectJob job(params.conv);
    float sums[taps]{};
    if (job.rows != 0) add_images(reread(params), job, sums);
    COHORT_UNROLL
    for (int first = 0; first < taps; first += at_once) {
      if (first != 0) block_barrier();
      COHORT_UNROLL
      for (int t = first; t < min(first + at_once, taps); ++t)
        shared_store(4 * ((thread_index() * at_once) + t - first), sums[t]);
      block_barrier();
      add_lanes(reread(params), job, first);
    }
  }

 private:
  static constexpr int taps = filter.taps();

  COHORT_DEVICE static void add_images(const Params& params, const DirectJob& job,
                                       float (&sums)[taps]) {
    PlanePatch<T, filter> patch(params.conv, job);
    std::uint32_t dy[filter.band()][1]{};
    const int offset = job.result_offset(params.conv);
    COHORT_NO_UNROLL
    for (int image = job.first_image(params.conv); image < job.end_image(params.conv); ++image) {
      const DirectConv& conv = reread(params).conv;
      patch.load(Buffer(conv.source.start(image, job.first_channel)), conv.source.row_stride);
      Buffer(conv.result.start(image, job.first_channel))
          .load_patch(dy, offset, conv.result.row_stride, 4, {bits_outside(0, job.rows), 0});
      const int rows = opaque(job.rows);
      COHORT_UNROLL
      for (int y = 0; y < filter.band(); ++y) {
        // A result that does not exist must not meet an Inf, so it is skipped, not taken as zero.
        if (y > 0 && y >= rows) break;
        COHORT_UNROLL
        for (int n = 0; n < 2 * taps; ++n) {
          const int x = n / taps;
          const int t = n % taps;
          // As in DirectData, this keeps the FMAs from being paired.
          sums[t] = in_each_lane(sums[t] + (Packed<T, 2>{{dy[y][0]}}[x] * patch.at(y, x, t)));
        }
      }
    }
  }

  /// The threads share out the block's weights, and add each one's sums in a fixed order.
  COHORT_DEVICE static void add_lanes(const Params& params, const DirectJob& job, int first_tap) {
    const DirectConv& conv = params.conv;
    const int lanes = conv.lanes.divisor();
    const int split = (job.image_set * conv.pieces.divisor()) + job.piece;
    const int count = min(conv.block_channels, conv.channels - job.first_channel) * at_once;
    COHORT_NO_UNROLL
    for (int n = thread_index(); n < count; n += threads) {
      const int slot = n / at_once;
      const int tap = first_tap + (n % at_once);
      if (tap >= taps) continue;
      const float sum =
          add_in_shared(4 * ((slot * lanes * at_once) + (n % at_once)), 4 * at_once, lanes);
      const std::int64_t line = (std::int64_t{job.first_channel + slot} * params.splits) + split;
      global_store(params.partials + (line * taps) + tap, sum);
    }
  }
};

}  // namespace cohort::detail
