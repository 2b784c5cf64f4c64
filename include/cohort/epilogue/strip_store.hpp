#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/position.hpp"
#include "cohort/tile/view/depthwise.hpp"

namespace cohort::detail {

template <class T>
using StripSums = float[depthwise_strip][ChannelWord<T>::size];

/// Where a thread's word of a depthwise strip starts. The strip's row is `at.band`.
COHORT_DEVICE std::byte* strip_address(const DepthwiseImage& result, const StripPlace& at,
                                       int word) {
  const int in_image = (at.depth * result.strides[0]) + (at.band * result.strides[1]) +
                       (at.column * result.strides[2]) + (4 * word);
  // Opaque, or the compiler would work the address out again under each result's condition.
  return in_registers(const_cast<std::byte*>(result.image(at.image)) + in_image);
}

/// Stores that word of the strip's first `count` pixels.
template <class T, class Epilogue>
COHORT_DEVICE void store_strip(const DepthwiseConv& conv, const Epilogue& epilogue,
                               const StripPlace& at, int word, std::byte* address, int count,
                               const StripSums<T>& sums) {
  constexpr int word_values = ChannelWord<T>::size;
  const DepthwiseImage& result = conv.result;
  const int step = conv.result_step.divisor();
  const int pitch = step * result.strides[2];
  COHORT_UNROLL
  for (int i = 0; i < depthwise_strip; ++i, address += pitch) {
    const auto finished = [&](int c) {
      const std::int64_t offset = ((address - result.image(0)) / int{sizeof(T)}) + c;
      return epilogue(
          sums[i][c],
          ConvPosition{conv.swaps_batch ? at.band : at.image, (word * word_values) + c, at.depth,
                       conv.swaps_batch ? 0 : at.band, at.column + (i * step), offset});
    };
    if (i >= count) continue;
    if constexpr (word_values == 1) {
      global_store(reinterpret_cast<float*>(address), finished(0));
    } else {
      global_store(reinterpret_cast<Vector<T, 2>*>(address),
                   narrow_pair<T>(finished(0), finished(1)));
    }
  }
}

}  // namespace cohort::detail
