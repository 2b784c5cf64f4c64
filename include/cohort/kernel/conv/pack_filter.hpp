#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/config.hpp"
#include "cohort/tile/view/conv_phases.hpp"

namespace cohort::detail {

/// Writes a filter as FilterMatrices: each phase's taps only, block-diagonal over a set's groups,
/// and with zeros up to a whole K step. A thread makes one chunk.
template <class T>
struct PackFilter {
  struct Params {
    const T* filter;
    T* packed;
    AxisPhases axes[spatial_axes];
    std::int64_t tap_strides[spatial_axes];
    std::int64_t group_stride;
    std::int64_t row_stride;
    std::int64_t channel_stride;
    FastDivisor group_rows;
    FastDivisor group_channels;
    FastDivisor set_channels;
    int merge;
    int row_chunks;
    std::int64_t chunks;
  };

  static constexpr int threads = 128;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const int rows = params.merge * params.group_rows.divisor();
    // Neighbouring threads read neighbouring weights.
    const bool along_rows = params.row_stride < params.channel_stride;
    const int inner_count = along_rows ? rows : params.row_chunks;
    const int outer_count = along_rows ? params.row_chunks : rows;
    COHORT_NO_UNROLL
    for (std::int64_t index = (std::int64_t{block_index()} * threads) + thread_index();
         index < params.chunks; index += std::int64_t{block_count()} * threads) {
      const auto inner = static_cast<int>(index % inner_count);
      const auto outer = static_cast<int>(index / inner_count % outer_count);
      pack(reread(params), static_cast<int>(index / inner_count / outer_count),
           along_rows ? inner : outer, along_rows ? outer : inner);
    }
  }

 private:
  COHORT_DEVICE static void pack(const Params& params, int matrix, int row, int chunk) {
    constexpr int vector_width = chunk_elements<T>;
    FastDivisor taps[spatial_axes];
    int depth = params.set_channels.divisor();
    int set = matrix;
    std::int64_t offset = 0;
    COHORT_UNROLL
    for (int i = spatial_axes - 1; i >= 0; --i) {
      const auto [rest, filter_first] = params.axes[i].filter_firsts.split(set);
      set = rest;
      taps[i] = params.axes[i].taps_from(filter_first);
      depth *= taps[i].divisor();
      offset += filter_first * params.tap_strides[i];
    }
    if (chunk * vector_width >= round_up(depth, step_elements<T>)) return;
    const auto [group, group_row] = params.group_rows.split(row);
    offset +=
        (((set * params.merge) + group) * params.group_stride) + (group_row * params.row_stride);

    Vector<Word<T>, vector_width> values{};
    COHORT_UNROLL
    for (int j = 0; j < vector_width; ++j) {
      const int k = (chunk * vector_width) + j;
      auto [tap, set_channel] = params.set_channels.split(k);
      const auto [owner, channel] = params.group_channels.split(set_channel);
      if (k >= depth || owner != group) continue;
      std::int64_t at = offset + (channel * params.channel_stride);
      COHORT_UNROLL
      for (int i = spatial_axes - 1; i >= 0; --i) {
        const auto split = taps[i].split(tap);
        tap = split.quotient;
        at += split.remainder * params.axes[i].filter_step * params.tap_strides[i];
      }
      values[j] = global_load(reinterpret_cast<const Word<T>*>(params.filter + at));
    }
    const std::int64_t line =
        (std::int64_t{matrix} * params.merge * params.group_rows.divisor()) + row;
    global_store(reinterpret_cast<Chunk*>(params.packed) + (line * params.row_chunks) + chunk,
                 bit_cast<Chunk>(values));
  }
};

}  // namespace cohort::detail
