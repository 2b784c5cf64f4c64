#include "cohort/op/conv/algorithm/tap_reuse.hpp"

#include <gtest/gtest.h>

namespace cohort::detail {
namespace {

/// Whether each tap finds its pixel, or a zero, in the line where the shared tile has it.
testing::AssertionResult taps_find_their_pixels(const AxisPhases& axis, int size) {
  const TapReuse reuse = TapReuse::along(axis, size);
  const Phase phase = axis.phase(0);
  const int pitch = reuse.widened(axis).phase(0).count.divisor();
  const int first = phase.source_first + (axis.tap_step < 0 ? -reuse.reach() : 0);
  constexpr int zero = -1;
  const auto pixel = [&](int row, int at) {
    return at < 0 || at >= size ? zero : (row * size) + at;
  };
  for (int result = 0; result < phase.count.divisor(); ++result) {
    for (int tap = 0; tap < phase.taps.divisor(); ++tap) {
      const int wanted = phase.source_first + result + (tap * axis.tap_step);
      const int line = wanted - first;
      if (pixel(line / pitch, first + (line % pitch)) != pixel(0, wanted))
        return testing::AssertionFailure() << "result " << result << ", tap " << tap;
    }
  }
  return testing::AssertionSuccess();
}

TEST(TapReuse, NoTapReadsTheNextRow) {
  for (int index = 0; index < 6 * 3 * 3 * 8 * 8; ++index) {
    const int size = 1 + (index % 6);
    const SlidingAxis axis{2 + (index / 6 % 3), 1, 1 + (index / 18 % 3), index / 54 % 8};
    const int results = size + axis.pad + (index / 432) - ((axis.filter - 1) * axis.dilation);
    if (results < 1) continue;
    EXPECT_TRUE(taps_find_their_pixels(AxisPhases::of_output(axis, results), size)) << index;
    EXPECT_TRUE(taps_find_their_pixels(AxisPhases::of_input(axis, size), results)) << index;
  }
}

// Each run of a step finds its pixels within the lines that were loaded from the step's first on.
TEST(TapReuse, OverlappingPanelsSkipThePaddingBetweenRows) {
  for (const int width : {8, 16, 24, 56, 64, 72, 200}) {
    for (const int dilation : {1, 5}) {
      const AxisPhases axis = AxisPhases::of_output({3, 1, dilation, dilation}, width);
      const TapReuse reuse = TapReuse::along(axis, width);
      const PanelOverlap overlap = reuse.overlap(width);
      const int pitch = reuse.widened(axis).phase(0).count.divisor();
      const auto place = [&](int pixel) { return (pixel / width * pitch) + (pixel % width); };
      for (int first = 0; first < 64 * width; first += 64) {
        for (int run = 0; run < 64; run += 8) {
          const int line = overlap.line(first % width, run);
          ASSERT_EQ(place(first) + line + 7, place(first + run + 7)) << width;
          ASSERT_LT(line + 7 + (2 * dilation), overlap.lines) << width;
        }
      }
    }
  }
  EXPECT_FALSE(TapReuse::along(AxisPhases::of_output({3, 1, 1, 1}, 28), 28).overlap(28).is_used());
}

TEST(TapReuse, RowsShareTheirPadding) {
  const SlidingAxis same{3, 1, 1, 1};
  EXPECT_EQ(TapReuse::along(AxisPhases::of_output(same, 14), 14).gap, 1);
  EXPECT_EQ(TapReuse::along(AxisPhases::of_input(same, 14), 14).gap, 1);
  EXPECT_FALSE(TapReuse::along(AxisPhases::of_output({3, 2, 1, 1}, 7), 14).is_used());
}

}  // namespace
}  // namespace cohort::detail
