#pragma once

#include "cohort/arch/device.hpp"

namespace cohort::detail {

/// The Transform of implicit GEMM's forward and backward-data. Where groups are merged, it replaces
/// each NaN by the output view's direct_sum(row, column).
struct RedoNans {
  template <class Output, class Accumulators>
  COHORT_DEVICE static void apply(const Output& output, Accumulators& acc) {
    // An Inf or NaN in the source reaches a whole row, so one accumulator a row is enough to test.
    bool is_suspect = false;
    COHORT_UNROLL
    for (int i = 0; i < Accumulators::rows; ++i) is_suspect |= !is_finite(acc.get(i, 0, 0));
    if (!output.is_merged() || !any_lane(is_suspect)) return;

    // Registers cannot be indexed, so the accumulators rotate through the first one.
    constexpr int width = Accumulators::vector_width;
    constexpr int row_length = Accumulators::vector_count * width;
    constexpr int count = Accumulators::rows * row_length;
    const auto get = [&](int n) {
      return acc.get(n / row_length, n % row_length / width, n % width);
    };
    COHORT_NO_UNROLL
    for (int n = 0; n < count; ++n) {
      const int i = acc.row(n / row_length);
      const int j = acc.column(n % row_length / width) + (n % width);
      float value = get(0);
      if (is_nan(value) && i < output.rows && j < output.columns) value = output.direct_sum(i, j);
      COHORT_UNROLL
      for (int to = 0; to < count; ++to) {
        acc.set(to / row_length, to % row_length / width, to % width,
                to + 1 < count ? get(to + 1) : value);
      }
    }
  }
};

}  // namespace cohort::detail
