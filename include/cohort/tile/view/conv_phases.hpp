// Along an axis, a result is computed in phases. Each is a plain convolution of the source:
//   result[first + q * result_step] sums, over its taps t,
//   source[source_first + q * source_step + t * tap_step] x filter[filter_first + t * filter_step].
// The forward output has one phase. The forward input, as backward-data's result, has one for each
// remainder of the stride, so that no inserted zero is ever multiplied.
#pragma once

#include <numeric>

#include "cohort/core/conv_geometry.hpp"
#include "cohort/core/fast_divisor.hpp"

namespace cohort::detail {

struct Phase {
  FastDivisor count;  ///< The number of values of q.
  FastDivisor taps;
  bool has_taps;
  int first;
  int source_first;
  int filter_first;
};

/// The constants of every phase. However large the stride, the counts of results and of taps each
/// take only two values, so the host can make all the divisors.
struct AxisPhases {
  FastDivisor phases;
  FastDivisor filter_firsts;  ///< Phases that have taps differ in filter_first.
  FastDivisor counts[2];
  FastDivisor taps[2];
  int long_counts;  ///< Phases below this have counts[0].
  int long_taps;    ///< A filter_first below this has taps[0].
  int result_step;
  int source_step;
  int tap_step;
  int filter_step;
  /// Both divided by result_step.
  QuotientRemainder shift;
  QuotientRemainder dilation;

  static AxisPhases of_output(const SlidingAxis& axis, int size) {
    return {.counts = {FastDivisor(size), {}},
            .taps = {FastDivisor(axis.filter), {}},
            .long_counts = 1,
            .long_taps = 1,
            .result_step = 1,
            .source_step = axis.stride,
            .tap_step = axis.dilation,
            .filter_step = 1,
            .shift = {-axis.pad, 0}};
  }

  static AxisPhases of_input(const SlidingAxis& axis, int size) {
    const int common = std::gcd(axis.stride, axis.dilation);
    const int period = axis.stride / common;
    const auto more = [](int total, int step) { return FastDivisor(((total - 1) / step) + 1); };
    const auto fewer = [](int total, int step) { return FastDivisor(max(total / step, 1)); };
    return {.phases = FastDivisor(min(axis.stride, size)),
            .filter_firsts = FastDivisor(min(period, axis.filter)),
            .counts = {more(size, axis.stride), fewer(size, axis.stride)},
            .taps = {more(axis.filter, period), fewer(axis.filter, period)},
            .long_counts = size % axis.stride,
            .long_taps = axis.filter % period,
            .result_step = axis.stride,
            .source_step = 1,
            .tap_step = -(axis.dilation / common),
            .filter_step = period,
            .shift = {axis.pad / axis.stride, axis.pad % axis.stride},
            .dilation = {axis.dilation / axis.stride, axis.dilation % axis.stride}};
  }

  COHORT_HOST_DEVICE const FastDivisor& taps_from(int filter_first) const {
    return taps[filter_first < long_taps ? 0 : 1];
  }

  /// Looks for the first tap f at which index + shift - f x dilation is a multiple of result_step.
  COHORT_HOST_DEVICE Phase phase(int index) const {
    int quotient = shift.quotient + 1;
    int remainder = index - (result_step - shift.remainder);
    int tap = 0;
    for (;; ++tap) {
      if (remainder < 0) {
        remainder += result_step;
        --quotient;
      }
      if (remainder == 0 || tap + 1 == filter_firsts.divisor()) break;
      quotient -= dilation.quotient;
      remainder -= dilation.remainder;
    }
    return {
        counts[index < long_counts ? 0 : 1], taps_from(tap), remainder == 0, index, quotient, tap};
  }
};

}  // namespace cohort::detail
