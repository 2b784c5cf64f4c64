#pragma once

#include "cohort/arch/device.hpp"

namespace cohort::detail {

/// Adds `count` floats that lie `step` bytes apart in shared memory, in their order.
COHORT_DEVICE float add_in_shared(int offset, int step, int count) {
  constexpr int in_flight = 8;
  float sum = 0;
  COHORT_NO_UNROLL
  for (int first = 0; first < count; first += in_flight) {
    float terms[in_flight];
    COHORT_UNROLL
    for (int i = 0; i < in_flight; ++i)
      terms[i] = shared_load<float>(offset + (min(first + i, count - 1) * step));
    COHORT_UNROLL
    for (int i = 0; i < in_flight; ++i) sum += first + i < count ? terms[i] : 0;
  }
  return sum;
}

}  // namespace cohort::detail
