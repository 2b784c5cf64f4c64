#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/conv_geometry.hpp"
#include "cohort/core/fast_divisor.hpp"

namespace cohort::detail {

/// Relates a filter to a packed GKYXC copy with more groups or channels, as in RestagedImage.
struct PaddedFilter {
  void* filter;
  void* copy;
  std::int64_t group_stride;
  std::int64_t row_stride;
  std::int64_t channel_stride;
  std::int64_t tap_strides[spatial_axes];
  int groups;
  int rows;
  int folded_taps;  ///< In each of the copy's taps along the width.
  int width;
  FastDivisor channels;
  FastDivisor copy_rows;
  FastDivisor copy_taps[spatial_axes];
  FastDivisor copy_channels;
  int count;
};

/// Pads a filter with zeros, or crops a padded gradient. A thread moves one weight's bits.
template <class Bits, bool to_copy>
struct PadFilter {
  using Params = PaddedFilter;

  static constexpr int threads = 256;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const int index = (block_index() * threads) + thread_index();
    if (index >= params.count) return;
    auto [rest, place] = params.copy_channels.split(index);
    const auto [folded_tap, channel] = params.channels.split(place);
    const auto [line, copy_column] = params.copy_taps[2].split(rest);
    const int column = (copy_column * params.folded_taps) + folded_tap;
    std::int64_t offset = (column * params.tap_strides[2]) + (channel * params.channel_stride);
    rest = line;
    COHORT_UNROLL
    for (int i = 1; i >= 0; --i) {
      const auto split = params.copy_taps[i].split(rest);
      rest = split.quotient;
      offset += split.remainder * params.tap_strides[i];
    }
    const auto [group, row] = params.copy_rows.split(rest);
    offset += (group * params.group_stride) + (row * params.row_stride);
    const bool exists = group < params.groups && row < params.rows &&
                        folded_tap < params.folded_taps && column < params.width;
    auto* filter = static_cast<Bits*>(params.filter);
    Bits* copy = static_cast<Bits*>(params.copy) + index;
    if constexpr (to_copy) {
      global_store(copy, exists ? global_load(filter + offset) : Bits{});
    } else if (exists) {
      global_store(filter + offset, global_load(copy));
    }
  }
};

}  // namespace cohort::detail
