// At stride 1, the taps along the width read the same pixels, a few apart. If zeros lie between the
// image's rows, one tile of pixels serves them all, as wgmma may start at any of its lines. In
// forward and backward-data, those zeros and the tile's last lines make rows of the product that
// are dropped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "cohort/tile/view/conv_phases.hpp"
#include "cohort/tile/view/panel_overlap.hpp"

namespace cohort::detail {

struct TapReuse {
  int taps = 1;     ///< That share a tile.
  int spacing = 0;  ///< The pixels from one to the next.
  int gap = 0;      ///< The pixels added to each row of the result.

  /// For an axis of one phase that TMA can gather, whose source has `size` pixels.
  static TapReuse along(const AxisPhases& axis, int size) {
    const Phase phase = axis.phase(0);
    if (axis.source_step != 1 || !phase.has_taps || phase.taps.divisor() == 1) return {};
    TapReuse reuse{phase.taps.divisor(), std::abs(axis.tap_step)};
    const int reach = reuse.reach();
    const int before = (axis.tap_step < 0 ? reach : 0) - phase.source_first;
    const int after = phase.count.divisor() - size + reach - before;
    // The padding after one row and that before the next may be the same zeros.
    reuse.gap = reach - std::clamp(min(before, after), 0, reach);
    return reuse;
  }

  [[nodiscard]] bool is_used() const { return taps != 1; }
  [[nodiscard]] int reach() const { return (taps - 1) * spacing; }

  [[nodiscard]] AxisPhases widened(AxisPhases axis) const {
    if (gap != 0) axis.counts[0] = axis.counts[1] = FastDivisor(axis.counts[0].divisor() + gap);
    return axis;
  }

  /// For backward-weight, with rows of `width` results. It is unused where it cannot be.
  [[nodiscard]] PanelOverlap overlap(int width) const {
    constexpr int run = PanelOverlap::run;
    constexpr int step = panel_channels;
    if (taps != PanelOverlap::panels || width % run != 0) return {};
    const int lines = step + reach() + (gap * ceil_div(step - run, width));
    if (lines >= taps * step) return {};
    return {lines, spacing, gap, FastDivisor(width)};
  }
};

}  // namespace cohort::detail
