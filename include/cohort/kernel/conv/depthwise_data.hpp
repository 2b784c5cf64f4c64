#pragma once

#include <cstdint>

#include "cohort/epilogue/strip_store.hpp"
#include "cohort/tile/view/depthwise.hpp"

namespace cohort::detail {

/// Strides are in elements, and negative where the filter is mirrored.
struct DepthwiseFilter {
  const void* data;
  std::int64_t channel_stride;
  std::int64_t strides[spatial_axes];
  FastDivisor taps;
  FastDivisor rows;
  FastDivisor columns;
  FastDivisor row_tap_step;
  FastDivisor row_source_step;
  /// Of the taps along a row, by their remainder by the tap step: those that one strip meets.
  int tap_sets;
};

/// Forward and backward-data. Images go from the L1 straight to registers, and only the block's
/// weights lie in shared memory, by tap and word. A band is one row.
template <class T, class Epilogue>
struct DepthwiseData {
  struct Params {
    DepthwiseConv conv;
    DepthwiseFilter filter;
    Epilogue epilogue;
  };

  static constexpr int threads = 256;
  static constexpr int blocks_per_unit = 3;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const auto [split, word_block] = params.conv.word_blocks.split(block_index());
    const int first_word = word_block * params.conv.lanes.divisor();
    load_weights(reread(params), first_word);
    block_barrier();
    const auto [slot, lane] = params.conv.lanes.split(thread_index());
    const int slots = params.conv.lanes.divide(threads);
    if (slot >= slots || first_word + lane >= params.conv.words) return;
    const int begin = split * params.conv.block_items;
    const int end = begin + min(params.conv.block_items, params.conv.items - begin);
    COHORT_NO_UNROLL
    for (int first = begin; first + slot < end; first += slots) {
      const DepthwiseConv& conv = reread(params).conv;
      const int first_image = uniform(conv.place(first).image);
      const StripPlace at = conv.place(first + slot);
      Source source{Buffer(conv.source.image(first_image)),
                    static_cast<int>((at.image - first_image) * conv.source.batch_stride) +
                        (4 * (first_word + lane)),
                    4 * lane,
                    conv.axes[0].first_meeting(at.depth),
                    conv.axes[1].first_meeting(at.band),
                    0};
      skip_padding(reread(params), source);
      Sums sums{};
      add_runs(reread(params), source, at.column, sums);
      const Params& again = reread(params);
      const int word = first_word + lane;
      store_strip<T>(again.conv, again.epilogue, at, word,
                     strip_address(again.conv.result, at, word), again.conv.results_from(at.column),
                     sums);
    }
  }

 private:
  using Values = ChannelWord<T>;
  using Sums = StripSums<T>;

  struct Source {
    Buffer buffer;
    int offset;   ///< Of the thread's word in its image's first pixel.
    int weights;  ///< Of its word of the first tap.
    TapAxis::Meeting front;
    TapAxis::Meeting top;  ///< The first of `rows` that lie inside the image.
    int rows;
  };

  COHORT_DEVICE static void load_weights(const Params& params, int first_word) {
    const DepthwiseFilter& filter = params.filter;
    const int lanes = params.conv.lanes.divisor();
    const int count =
        min(lanes, params.conv.words - first_word) * Values::size * filter.taps.divisor();
    constexpr int in_flight = 4;
    COHORT_NO_UNROLL
    for (int first = thread_index(); first < count; first += in_flight * threads) {
      Word<T> weights[in_flight];
      int places[in_flight];
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        const auto [channel, tap] = filter.taps.split(min(first + (i * threads), count - 1));
        const auto [line, column] = filter.columns.split(tap);
        const auto [depth, row] = filter.rows.split(line);
        weights[i] = global_load(static_cast<const Word<T>*>(filter.data) +
                                 (((first_word * Values::size) + channel) * filter.channel_stride) +
                                 (depth * filter.strides[0]) + (row * filter.strides[1]) +
                                 (column * filter.strides[2]));
        places[i] = (tap * lanes * 4) + (channel * int{sizeof(T)});
      }
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        if (first + (i * threads) < count) shared_store(places[i], weights[i]);
      }
    }
  }

  COHORT_DEVICE static void skip_padding(const Params& params, Source& source) {
    const TapAxis& height = params.conv.axes[1];
    const auto steps = [](int length, const FastDivisor& step) {
      return step.divide(max(length, 0) + step.divisor() - 1);
    };
    const DepthwiseFilter& filter = params.filter;
    const int above = steps(-source.top.source, filter.row_source_step);
    source.top = {source.top.tap + (above * height.tap_step),
                  source.top.source + (above * height.source_step)};
    source.rows = min(steps(height.filter - source.top.tap, filter.row_tap_step),
                      steps(height.source_size - source.top.source, filter.row_source_step));
  }

  COHORT_DEVICE static void add_runs(const Params& params, const Source& source, int column,
                                     Sums& sums) {
    const TapAxis& width = params.conv.axes[2];
    const TapAxis::Meeting left = width.first_meeting(column);
    COHORT_NO_UNROLL
    for (int set = 0; set < params.filter.tap_sets; ++set) {
      COHORT_NO_UNROLL
      for (TapAxis::Meeting at{left.tap + set, left.source + (set * width.dilation)};
           at.tap < width.filter; at = {at.tap + (depthwise_run * width.tap_step),
                                        at.source + (depthwise_run * width.source_step)}) {
        const DepthwiseConv& conv = reread(params).conv;
        with_run<depthwise_run>(
            conv.tap_step.divide(width.filter - 1 - at.tap) + 1,
            [&](auto taps) { add_run<decltype(taps)::value>(conv, source, at, sums); });
      }
    }
  }

  /// Adds one run of columns, of every depth and row of the filter.
  template <int taps>
  COHORT_DEVICE static void add_run(const DepthwiseConv& conv, const Source& source,
                                    TapAxis::Meeting left, Sums& sums) {
    constexpr int count = depthwise_strip + taps - 1;
    const auto& [depth, height, width] = conv.axes;
    const auto& strides = conv.source.strides;
    const std::uint32_t missing = conv.missing_sources<count>(left.source);
    const int tap_pitch = 4 * conv.lanes.divisor();
    std::uint32_t words[count]{};
    const int column_step = width.source_step * strides[2];
    const int row_weights = height.tap_step * width.filter * tap_pitch;
    COHORT_NO_UNROLL
    for (TapAxis::Meeting front = source.front; front.tap < depth.filter;
         front = {front.tap + depth.tap_step, front.source + depth.source_step}) {
      if (!depth.has_source(front.source)) continue;
      const int first_tap =
          (((front.tap * height.filter) + source.top.tap) * width.filter) + left.tap;
      int weights = source.weights + (first_tap * tap_pitch);
      int offset = source.offset + (front.source * strides[0]) + (source.top.source * strides[1]) +
                   (left.source * strides[2]);
      COHORT_NO_UNROLL
      for (int row = 0; row < source.rows; ++row) {
        source.buffer.load_row(words, offset, column_step, missing);
        add_row<taps>(words, weights, width.tap_step * tap_pitch, sums);
        offset += height.source_step * strides[1];
        weights += row_weights;
      }
    }
  }

  template <int taps, int count>
  COHORT_DEVICE static void add_row(const std::uint32_t (&words)[count], int weights, int step,
                                    Sums& sums) {
    COHORT_UNROLL
    for (int t = 0; t < taps; ++t) {
      const Values weight{{shared_load<std::uint32_t>(weights + (t * step))}};
      COHORT_UNROLL
      for (int n = 0; n < depthwise_strip * Values::size; ++n) {
        const int i = n / Values::size;
        const int c = n % Values::size;
        sums[i][c] += weight[c] * Values{{words[i + t]}}[c];
      }
    }
    // Clang would pair the FMAs, in a form that gfx950 is reported to get wrong.
    COHORT_UNROLL
    for (int n = 0; n < depthwise_strip * Values::size; ++n) {
      float& sum = sums[n / Values::size][n % Values::size];
      sum = in_each_lane(sum);
    }
  }
};

}  // namespace cohort::detail
