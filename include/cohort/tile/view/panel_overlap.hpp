// At stride 1, backward-weight's three taps along the width read the same pixels, a few apart. One
// run of pixels, with the padding between the image's rows, then serves as all three panels of B.
// The product skips that padding: a zero of dy in its place would turn an Inf of x into a NaN.
#pragma once

#include "cohort/core/config.hpp"
#include "cohort/core/fast_divisor.hpp"

namespace cohort::detail {

/// A panel of a 16-bit operand is square: this is also the depth of a K step.
inline constexpr int panel_channels = step_bytes / 2;

struct PanelOverlap {
  static constexpr int panels = 3;
  /// wgmma reads this many adjacent lines, so the width must be a multiple of it.
  static constexpr int run = 8;

  int lines = 0;    ///< That a step loads, or 0 if the panels do not overlap.
  int spacing = 0;  ///< The lines from one panel to the next.
  int gap = 0;      ///< The lines of padding after a row.
  FastDivisor width{1};

  COHORT_HOST_DEVICE static constexpr bool suits(const Config& config) {
    return config.tile_n == panels * panel_channels && config.waves_n == 1;
  }

  [[nodiscard]] COHORT_HOST_DEVICE bool is_used() const { return lines != 0; }

  /// The first panel's line for a step's `pixel`, if the step starts at `column` of a row.
  [[nodiscard]] COHORT_HOST_DEVICE int line(int column, int pixel) const {
    return pixel + (gap * width.divide(column + pixel));
  }
};

}  // namespace cohort::detail
