// The number formats and scale layouts on the host, against fixed values and the reference.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "cases.hpp"
#include "cohort/core/scales.hpp"
#include "cohort/core/small_float.hpp"

namespace cohort::quant {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Every bf16 value, which includes every tie of these formats, and the floats next to each.
std::vector<float> probes() {
  std::vector<float> values;
  for (std::uint32_t high = 0; high < 0x10000; ++high) {
    for (const std::uint32_t low : {0U, 1U, 0xffffU}) {
      values.push_back(std::bit_cast<float>((high << 16U) | low));
    }
  }
  return values;
}

template <class T>
void expect_format(CodeType type, unsigned one, unsigned top, float largest, float least) {
  const auto value_of = [](unsigned code) {
    return static_cast<float>(std::bit_cast<T>(static_cast<std::uint8_t>(code)));
  };
  EXPECT_EQ(T(1.0F).bits, one);
  EXPECT_EQ(T(infinity).bits, top);
  EXPECT_EQ(value_of(top), largest);
  EXPECT_EQ(value_of(1), least);
  for (unsigned code = 0; code < 256; ++code) {
    const double wanted = reference::code_value(type, code);
    ASSERT_TRUE(value_of(code) == wanted || (std::isnan(wanted) && std::isnan(value_of(code))))
        << code;
  }
  for (const float value : probes()) {
    ASSERT_EQ(T(value).bits, reference::nearest_code(type, value)) << value;
  }
}

TEST(Formats, E4m3) { expect_format<fp8_e4m3>(CodeType::fp8, 0x38, 0x7e, 448, 0x1p-9F); }
TEST(Formats, E5m2) { expect_format<fp8_e5m2>(CodeType::bf8, 0x3c, 0x7b, 57344, 0x1p-16F); }

TEST(Formats, E4m3Fnuz) {
  expect_format<fp8_e4m3_fnuz>(CodeType::fp8_fnuz, 0x40, 0x7f, 240, 0x1p-10F);
  EXPECT_EQ(fp8_e4m3_fnuz(-1e-9F).bits, 0);
}

TEST(Formats, E5m2Fnuz) {
  expect_format<fp8_e5m2_fnuz>(CodeType::bf8_fnuz, 0x40, 0x7f, 57344, 0x1p-17F);
}

TEST(Formats, Fp4) {
  constexpr float values[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
  for (unsigned code = 0; code < 8; ++code) {
    const fp4x2 pair(values[code], -values[7 - code]);
    EXPECT_EQ(pair.bits, code + (16 * (15 - code)));
    EXPECT_EQ(pair.first(), values[code]);
    EXPECT_EQ(pair.second(), -values[7 - code]);
  }
  for (const float value : probes()) {
    if (std::isnan(value)) continue;
    ASSERT_EQ(fp4x2(value, 0).bits, reference::nearest_code(CodeType::fp4, value)) << value;
  }
}

TEST(Formats, E8m0) {
  for (int byte = 0; byte < 255; ++byte) {
    EXPECT_EQ(static_cast<float>(e8m0{static_cast<std::uint8_t>(byte)}),
              std::ldexp(1.0, byte - 127));
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(e8m0{255})));
}

TEST(ScaleLayouts, HaveTheirPublishedOffsets) {
  const ScaleMap shuffled(Grouping::per_32, ScaleLayout::mx_shuffled, 40, 11 * 32);
  EXPECT_EQ(shuffled.size(), 256 * 16);
  EXPECT_EQ(shuffled.offset(16, 0), 1);
  EXPECT_EQ(shuffled.offset(0, 4), 2);
  EXPECT_EQ(shuffled.offset(1, 0), 4);
  EXPECT_EQ(shuffled.offset(0, 1), 64);
  EXPECT_EQ(shuffled.offset(0, 8), 256);
  EXPECT_EQ(shuffled.offset(37, 10), 916);

  const ScaleMap n32k4(Grouping::per_32, ScaleLayout::mx_n32k4, 40, 12 * 32);
  EXPECT_EQ(n32k4.size(), 64 * 12);
  EXPECT_EQ(n32k4.offset(37, 10), 384 + 256 + 20 + 2);

  EXPECT_EQ(ScaleMap(Grouping::per_128, ScaleLayout::padded_columns, 5, 384).offset(3, 2), 19);
  EXPECT_EQ(ScaleMap(Grouping::per_128, ScaleLayout::transposed, 5, 384).offset(3, 2), 13);
  EXPECT_EQ(ScaleMap(Grouping::per_128, ScaleLayout::transposed, 5, 384).offset(3, 2, 4), 11);
  EXPECT_EQ(ScaleMap(Grouping::per_block, ScaleLayout::row_major, 129, 257).size(), 6);
}

TEST(ScaleLayouts, ColumnsOfSixRowsHaveThePitchOfEachPeer) {
  const auto pitch = [](ScaleLayout layout, int live_rows) {
    return ScaleMap(Grouping::per_128, layout, 6, 384).offset(0, 1, live_rows);
  };
  EXPECT_EQ(pitch(ScaleLayout::column_major, 5), 6);
  EXPECT_EQ(pitch(ScaleLayout::padded_columns, 5), 8);
  EXPECT_EQ(pitch(ScaleLayout::transposed, 5), 5);
}

TEST(ScaleLayouts, AStackIsPaddedForEachExpertOrOnce) {
  const ScaleMap each(Grouping::per_32, ScaleLayout::mx_shuffled, 2880, 2880);
  EXPECT_EQ(each.size(3), 3 * 3072 * 96);
  EXPECT_EQ(each.origin(1).start, 3072 * 96);
  const ScaleMap once(Grouping::per_32, ScaleLayout::aiter_mx_shuffled, 2880, 2880);
  EXPECT_EQ(once.size(3), 8704 * 96);
  EXPECT_EQ(once.origin(1).start, 2880 * 96);
}

TEST(ScaleLayouts, UseEveryPositionOnce) {
  for (int layout = 0; layout <= static_cast<int>(detail::last_scale_layout); ++layout) {
    const Problem problem{.rows = 301,
                          .cols = 19 * 32 - 5,
                          .grouping = Grouping::per_32,
                          .layout = static_cast<ScaleLayout>(layout)};
    const ScaleMap map(problem.grouping, problem.layout, problem.rows, problem.cols);
    const reference::ScalePlacement wanted(problem);
    ASSERT_EQ(map.size(), wanted.size());
    std::vector<int> uses(map.size());
    for (int row = 0; row < map.padded_rows(); ++row) {
      for (int col = 0; col < map.padded_cols(); ++col) {
        ASSERT_EQ(map.offset(row, col), wanted.offset(row, col, problem.rows));
        ++uses.at(map.offset(row, col));
      }
    }
    EXPECT_EQ(uses, std::vector<int>(uses.size(), 1));
  }
}

}  // namespace
}  // namespace cohort::quant
