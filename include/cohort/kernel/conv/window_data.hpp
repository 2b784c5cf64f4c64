#pragma once

#include <cstdint>

#include "cohort/epilogue/strip_store.hpp"
#include "cohort/tile/load/strip_window.hpp"

namespace cohort::detail {

inline constexpr int window_threads = 128;

/// Packed by channel and tap, from an aligned word on.
struct WindowFilter {
  const std::uint32_t* data;
  int taps;  ///< Over a flat image the window has only one row of them.
  int first_tap;
  int tap_step;  ///< -1 where the filter is mirrored.
};

template <class Epilogue>
struct WindowDataParams {
  DepthwiseConv conv;
  WindowFilter filter;
  int band_rows;
  Epilogue epilogue;
};

/// Forward and backward-data of a small depthwise filter, whose weights stay in registers. A thread
/// takes one word, one strip and one band. The threads go on from block to block through the items,
/// so none is idle whatever the lanes.
template <class T, WindowShape shape, class Epilogue>
struct WindowData {
  using Params = WindowDataParams<Epilogue>;

  static constexpr int threads = window_threads;
  static constexpr int blocks_per_unit = shape.unit_threads(false) / threads;
  static constexpr bool has_own_dependency_wait = true;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const DepthwiseConv& conv = params.conv;
    const auto [split, word_block] = conv.word_blocks.split(block_index());
    const auto [item, lane] = conv.lanes.split((split * threads) + thread_index());
    const int first_word = word_block * conv.lanes.divisor();
    const int word = first_word + lane;
    const int first_item = conv.lanes.divide(split * threads);
    const bool exists = item < conv.items && word < conv.words;
    const int first_image = uniform(conv.place(first_item).image);
    StripPlace at = conv.place(exists ? item : first_item);
    at.band *= params.band_rows;
    const int strips =
        opaque(exists ? min(params.band_rows, conv.axes[1].result_size - at.band) : 0);
    StripWindow<T, shape, band> window(
        conv, static_cast<int>((at.image - first_image) * conv.source.batch_stride) + (4 * word),
        at, strips);
    const int count = opaque(conv.results_from(at.column));
    std::byte* address = strip_address(conv.result, at, word);
    grid_dependency_wait();
    stage_weights(reread(params), first_word,
                  [&] { window.load(reread(params).conv.source, first_image); });
    float weights[taps][Values::size];
    read_weights(reread(params).filter, lane, weights);
    COHORT_UNROLL
    for (int y = 0; y < band; ++y, ++at.band) {
      if (y >= strips) break;
      StripSums<T> sums{};
      COHORT_UNROLL
      for (int t = 0; t < taps; ++t) {
        COHORT_UNROLL
        for (int n = 0; n < depthwise_strip * Values::size; ++n) {
          const int x = n / Values::size;
          const int c = n % Values::size;
          // Clang would pair the FMAs, in a form that gfx950 is reported to get wrong.
          sums[x][c] = in_each_lane(sums[x][c] + (weights[t][c] * window.at(y, x, c, t)));
        }
      }
      const Params& again = reread(params);
      store_strip<T>(again.conv, again.epilogue, at, word, address, count, sums);
      address = in_registers(address + again.conv.result.strides[1]);
    }
  }

 private:
  using Values = ChannelWord<T>;
  static constexpr int taps = shape.taps();
  static constexpr int band = shape.band(false);

  /// Into shared memory, as a wave's own loads would each touch many lines. Loads return in order,
  /// so the first of these go before those of `meanwhile`.
  template <class Action>
  COHORT_DEVICE static void stage_weights(const Params& params, int first_word,
                                          const Action& meanwhile) {
    constexpr int in_flight = min(taps, 9);
    const WindowFilter& filter = params.filter;
    const int count =
        min(params.conv.lanes.divisor(), params.conv.words - first_word) * filter.taps;
    const std::uint32_t* words = filter.data + (first_word * filter.taps);
    const auto copy = [&](int first, const auto& between) {
      std::uint32_t loaded[in_flight];
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i)
        loaded[i] = global_load(words + min(first + (i * threads), count - 1));
      between();
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        if (first + (i * threads) < count) shared_store(4 * (first + (i * threads)), loaded[i]);
      }
    };
    copy(thread_index(), meanwhile);
    COHORT_NO_UNROLL
    for (int first = thread_index() + (in_flight * threads); first < count;
         first += in_flight * threads)
      copy(first, [] {});
    block_barrier();
  }

  COHORT_DEVICE static void read_weights(const WindowFilter& filter, int lane,
                                         float (&weights)[taps][Values::size]) {
    COHORT_UNROLL
    for (int c = 0; c < Values::size; ++c) {
      const int first = (((lane * Values::size) + c) * filter.taps) + filter.first_tap;
      COHORT_UNROLL
      for (int t = 0; t < taps; ++t)
        weights[t][c] = widen(shared_load<T>((first + (t * filter.tap_step)) * int{sizeof(T)}));
    }
  }
};

}  // namespace cohort::detail
