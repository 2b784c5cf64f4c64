#pragma once

#include <cstdint>

#include "cohort/tile/load/strip_window.hpp"
#include "cohort/tile/mma/shared_sum.hpp"

namespace cohort::detail {

struct WindowWeightParams {
  DepthwiseConv conv;
  int band_rows;
  int splits;
  /// Of the whole filter. Over a flat image the window has one row of it, and the others are zero.
  FastDivisor taps;
  int first_tap;
  float* partials;
};

/// Backward-weight of a small depthwise filter. A thread stays on its word, and sums all taps over
/// its strips and bands. Each block leaves its fp32 sums in `partials`, by channel, split and tap.
template <class T, WindowShape shape>
struct WindowWeightGradient {
  using Params = WindowWeightParams;

  /// One block fills a unit, which keeps the partials few.
  static constexpr int threads = shape.unit_threads(true);
  /// A thread's sums for one channel, padded to an odd count against bank conflicts.
  static constexpr int pitch = shape.taps() | 1;
  /// The channels of a word that are added up at once. gfx942 has room for only one of 5x5.
  static constexpr int at_once = has_scalar_registers ? 1 : ChannelWord<T>::size;
  static constexpr int shared_bytes = 4 * pitch * threads * at_once;

  COHORT_DEVICE static void run(const Params& params) {
    const auto [split, word_block] = params.conv.word_blocks.split(block_index());
    const auto [slot, lane] = params.conv.lanes.split(thread_index());
    const int slots = params.conv.lanes.divide(threads);
    const int first_word = word_block * params.conv.lanes.divisor();
    const int begin = split * params.conv.block_items;
    const int end = begin + min(params.conv.block_items, params.conv.items - begin);
    Sums sums{};
    if (slot < slots && first_word + lane < params.conv.words) {
      COHORT_NO_UNROLL
      for (int first = begin; first + slot < end; first += slots)
        add_item(reread(params), first, slot, first_word + lane, sums);
    }
    COHORT_UNROLL
    for (int first = 0; first < Values::size; first += at_once) {
      if (first != 0) block_barrier();
      COHORT_UNROLL
      for (int n = 0; n < at_once * taps; ++n) {
        shared_store(4 * ((((n / taps * threads) + thread_index()) * pitch) + (n % taps)),
                     sums[first + (n / taps)][n % taps]);
      }
      block_barrier();
      add_slots(reread(params), split, first_word, first, slots);
    }
  }

 private:
  using Values = ChannelWord<T>;
  static constexpr int taps = shape.taps();
  static constexpr int band = shape.band(true);
  using Sums = float[Values::size][taps];

  COHORT_DEVICE static void add_item(const Params& params, int first_item, int slot, int word,
                                     Sums& sums) {
    const DepthwiseConv& conv = params.conv;
    const int first_image = uniform(conv.place(first_item).image);
    StripPlace at = conv.place(first_item + slot);
    at.band *= params.band_rows;
    const int strips = min(params.band_rows, conv.axes[1].result_size - at.band);
    const int count = conv.results_from(at.column);
    const auto offset_in = [&](const DepthwiseImage& image) {
      return static_cast<int>((at.image - first_image) * image.batch_stride) + (4 * word);
    };
    StripWindow<T, shape, band> window(conv, offset_in(conv.source), at, strips);
    window.load(conv.source, first_image);
    const auto& strides = conv.result.strides;
    std::uint32_t dy[band][depthwise_strip]{};
    Buffer(conv.result.image(first_image))
        .load_patch(dy, offset_in(conv.result) + (at.band * strides[1]) + (at.column * strides[2]),
                    strides[1], strides[2], {bits_outside(0, strips), bits_outside(0, count)});
    // A result that does not exist must not meet an Inf, so it is skipped, not taken as zero.
    const auto add_strips = [&](auto has_column) {
      COHORT_UNROLL
      for (int y = 0; y < band; ++y) {
        if (y > 0 && y >= strips) break;
        COHORT_UNROLL
        for (int x = 0; x < depthwise_strip; ++x) {
          if (!has_column(x)) continue;
          COHORT_UNROLL
          for (int n = 0; n < Values::size * taps; ++n) {
            const int c = n / taps;
            const int t = n % taps;
            // As in WindowData, this keeps the FMAs from being paired.
            sums[c][t] = in_each_lane(sums[c][t] + (Values{{dy[y][x]}}[c] * window.at(y, x, c, t)));
          }
        }
      }
    };
    // Without branches between its columns, a strip widens each source only once.
    if (conv.axes[2].result_size % depthwise_strip == 0) {
      add_strips([](int /*x*/) { return true; });
    } else {
      add_strips([&](int x) { return x == 0 || x < opaque(count); });
    }
  }

  /// The threads share out the block's weights, and add each one's sums in a fixed order.
  COHORT_DEVICE static void add_slots(const Params& params, int split, int first_word,
                                      int first_channel, int slots) {
    const int lanes = params.conv.lanes.divisor();
    const int count = min(lanes, params.conv.words - first_word) * at_once * params.taps.divisor();
    COHORT_NO_UNROLL
    for (int n = thread_index(); n < count; n += threads) {
      const auto [place, tap] = params.taps.split(n);
      const int own = tap - params.first_tap;
      const int first = (((place % at_once * threads) + (place / at_once)) * pitch) + own;
      const float sum =
          add_in_shared(4 * first, 4 * lanes * pitch, own >= 0 && own < taps ? slots : 0);
      const int channel =
          ((first_word + (place / at_once)) * Values::size) + first_channel + (place % at_once);
      const std::int64_t line = (std::int64_t{channel} * params.splits) + split;
      global_store(params.partials + (line * params.taps.divisor()) + tap, sum);
    }
  }
};

}  // namespace cohort::detail
