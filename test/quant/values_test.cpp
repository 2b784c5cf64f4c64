// Fixed examples and special values. Each also goes through the reference, which they pin.
#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <limits>

#include "cases.hpp"
#include "test/support/device_test.hpp"

namespace cohort::quant {
namespace {

using Values = test::DeviceTest;
using enum CodeType;
using Bytes = std::vector<std::uint8_t>;
/// A group's stored scale and its first bytes.
using Result = std::pair<std::uint32_t, Bytes>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Quantizes one group that starts with `x`, in the fast kernel and in the general one.
Result one_group(Problem problem, std::vector<double> x) {
  const std::size_t bytes = problem.code == fp4 ? (x.size() + 1) / 2 : x.size();
  problem.rows = 1;
  problem.cols = 128;
  x.resize(128);
  const Tensors fast = expect_right(problem, x);
  problem.grouping = Grouping::per_row;
  const Tensors general = expect_right(problem, x);
  EXPECT_EQ(fast.scales(), general.scales());
  Bytes codes = fast.q_row(0);
  codes.resize(bytes);
  return {fast.scales()[0], codes};
}

Problem with_e8m0(CodeType code, ScaleRounding rounding = ScaleRounding::up) {
  return {.code = code, .scale = ScaleKind::e8m0, .recipe = {.rounding = rounding}};
}

TEST_F(Values, WorkedExamples) {
  const std::vector<double> x = {3, -1.5, 0.10009765625, 0};
  EXPECT_EQ(one_group({}, x), Result(0x3bdb6db8, {0x7e, 0xf6, 0x57, 0}));
  EXPECT_EQ(one_group({.recipe = {.divide = true}}, x).first, 0x3bdb6db7U);
  EXPECT_EQ(one_group({.code = fp8_fnuz}, x), Result(0x3c4cccce, {0x7f, 0xf7, 0x58, 0}));
  EXPECT_EQ(one_group({.code = fp8_fnuz, .recipe = {.largest_code = 224}}, x),
            Result(0x3c5b6db8, {0x7e, 0xf6, 0x57, 0}));
  EXPECT_EQ(one_group({.code = int8, .recipe = {.truncate = true}}, x),
            Result(0x3cc18306, {127, 256 - 63, 4, 0}));
  EXPECT_EQ(one_group({.code = int8}, x), Result(0x3cc18306, {127, 256 - 64, 4, 0}));
  EXPECT_EQ(one_group(with_e8m0(fp8), x), Result(120, {0x7c, 0xf4, 0x55, 0}));
  EXPECT_EQ(one_group(with_e8m0(fp4), x), Result(126, {0xd7, 0}));
}

TEST_F(Values, RecipesDifferInTheLastBit) {
  EXPECT_EQ(one_group({}, {1.3125, 0.6328125}).second[1], 0x75);
  EXPECT_EQ(one_group({.recipe = {.divide = true}}, {1.3125, 0.6328125}).second[1], 0x76);
  EXPECT_EQ(one_group({.code = int8, .recipe = {.truncate = true}}, {1.1328125}).second[0], 126);
}

TEST_F(Values, RoundingModes) {
  const auto bytes = [](CodeType code, double amax) {
    std::vector<std::uint32_t> scales;
    for (const ScaleRounding rounding : roundings) {
      scales.push_back(one_group(with_e8m0(code, rounding), {amax}).first);
    }
    return scales;
  };
  EXPECT_THAT(bytes(fp4, 6), testing::ElementsAre(127, 127, 127, 128));
  EXPECT_THAT(bytes(fp4, 6.5), testing::ElementsAre(127, 128, 127, 128));
  EXPECT_THAT(bytes(fp4, 7), testing::ElementsAre(127, 128, 128, 128));
  EXPECT_THAT(bytes(fp8, 448), testing::ElementsAre(127, 127, 127, 128));
  EXPECT_THAT(bytes(fp8, 480), testing::ElementsAre(127, 128, 127, 128));
  EXPECT_THAT(bytes(fp8, 500), testing::ElementsAre(127, 128, 128, 128));
}

TEST_F(Values, AGroupOfZerosTakesItsScaleFromTheFloor) {
  EXPECT_EQ(one_group({}, {0}), Result(0x2a7b5124, {0}));
  EXPECT_EQ(one_group({.code = fp8_fnuz}, {-0.0}), Result(0x2aea9000, {0}));
  EXPECT_EQ(one_group(with_e8m0(fp8), {0}), Result(85, {0}));
  EXPECT_EQ(one_group(with_e8m0(fp8_fnuz), {0}), Result(86, {0}));
  EXPECT_EQ(one_group(with_e8m0(fp4), {0}), Result(92, {0}));
  const auto with_floor = [](CodeType code, float floor) {
    return one_group({.code = code, .scale = ScaleKind::e8m0, .recipe = {.amax_floor = floor}},
                     {0});
  };
  EXPECT_EQ(with_floor(fp4, 0), Result(0, {0}));
  EXPECT_EQ(with_floor(fp8, 448e-10F), Result(94, {0}));
  EXPECT_EQ(with_floor(fp8, 1e-4F), Result(105, {0}));
}

TEST_F(Values, GroupsOfZerosComeBackAsZeros) {
  for (const auto& [code, scale] : mixes()) {
    const Problem problem{.rows = 3, .cols = 256, .code = code, .scale = scale};
    std::vector<double> x = varied_values(problem, 2);
    std::fill_n(x.begin() + 128, 128, 0.0);
    std::fill_n(x.begin() + 512, 128, -0.0);
    const Tensors tensors = expect_right(problem, x);
    EXPECT_EQ(tensors.check_dequantize(), "");
    const double of_zeros = reference::scale_value(scale, tensors.scales()[4]);
    EXPECT_TRUE(of_zeros > 0 && of_zeros < 1e-9) << of_zeros;
    EXPECT_EQ(reference::code_value(code, tensors.q_row(2)[0] % (code == fp4 ? 16 : 256)), 0);
  }
}

TEST_F(Values, NanIsNeverDropped) {
  for (const ElementType type : input_types) {
    for (const auto& [code, scale] : mixes()) {
      // Row i has a NaN at position i of its first group.
      const Problem problem{.rows = 32,
                            .cols = 64,
                            .type = type,
                            .code = code,
                            .scale = scale,
                            .grouping = Grouping::per_32};
      std::vector<double> x(32 * 64, 1.5);
      for (int i = 0; i < 32; ++i) x[(i * 64) + i] = i % 2 == 0 ? nan : -nan;
      const Tensors tensors = expect_right(problem, x);
      EXPECT_EQ(tensors.check_dequantize(), "");
      const std::vector<std::uint32_t> scales = tensors.scales();
      for (int i = 0; i < 32; ++i) {
        EXPECT_FALSE(std::isnan(reference::scale_value(scale, scales[(2 * i) + 1])));
        if (code == int8 || code == fp4) {
          EXPECT_TRUE(std::isnan(reference::scale_value(scale, scales[2 * i])));
        } else {
          const Bytes q = tensors.q_row(i);
          EXPECT_EQ(scales[2 * i], scales[(2 * i) + 1]);
          EXPECT_TRUE(std::isnan(reference::code_value(code, q[i])));
          EXPECT_EQ(std::ranges::count(q, q[32]), 63);
        }
      }
    }
  }
}

TEST_F(Values, InfinityComesBackUnderAFiniteScale) {
  EXPECT_EQ(one_group(with_e8m0(fp8), {infinity, -infinity, 3}), Result(247, {0x7e, 0xfe, 0}));
  const auto expect_round_trip = [](Problem problem) {
    problem.rows = 1;
    problem.cols = 128;
    std::vector<double> x(128, 3);
    x[0] = -infinity;
    x[1] = infinity;
    const Tensors tensors = expect_right(problem, x);
    EXPECT_TRUE(std::isfinite(reference::scale_value(problem.scale, tensors.scales()[0])));
    ASSERT_TRUE(dequantize(problem, tensors.pointers()));
    std::fill(x.begin() + 2, x.end(), 0);
    EXPECT_EQ(tensors.x_row(0), x) << problem.describe();
  };
  for (const auto& [code, scale] : mixes()) {
    for (const ElementType type : input_types) {
      for (const Grouping grouping : {Grouping::per_128, Grouping::per_row, Grouping::per_block}) {
        expect_round_trip({.type = type, .code = code, .scale = scale, .grouping = grouping});
      }
    }
    expect_round_trip({.code = code, .scale = scale, .recipe = {.largest_code = 4}});
    expect_round_trip({.code = code, .scale = scale, .recipe = {.divide = true}});
    if (scale != ScaleKind::e8m0) continue;
    for (const ScaleRounding rounding : roundings) expect_round_trip(with_e8m0(code, rounding));
  }
}

TEST_F(Values, TheExponentComesFromTheUnroundedMaximum) {
  Problem problem = with_e8m0(fp4, ScaleRounding::down);
  problem.type = ElementType::f32;
  EXPECT_EQ(one_group(problem, {std::nextafter(8.0F, 0.0F)}), Result(127, {7}));
  EXPECT_EQ(one_group(problem, {8}), Result(128, {6}));
}

TEST_F(Values, WhatAFlooringModePushesPastTheTopSaturates) {
  EXPECT_EQ(one_group(with_e8m0(fp8, ScaleRounding::down), {510, -480}), Result(127, {0x7e, 0xfe}));
  EXPECT_EQ(one_group(with_e8m0(fp8, ScaleRounding::even), {480}), Result(127, {0x7e}));
  EXPECT_EQ(one_group(with_e8m0(fp8_fnuz, ScaleRounding::down), {-255}), Result(127, {0xff}));
  EXPECT_EQ(one_group(with_e8m0(bf8, ScaleRounding::down), {65280}), Result(127, {0x7b}));
}

TEST_F(Values, TheBoundLowersAmax) {
  const std::vector<double> x = {1000, -infinity, 112};
  EXPECT_EQ(one_group({.scale = ScaleKind::e8m0, .amax_bound = 224}, x),
            Result(126, {0x7e, 0xfe, 0x76}));
  EXPECT_EQ(one_group({.amax_bound = 2000}, {3}).first, 0x3bdb6db8U);
  EXPECT_EQ(one_group({.amax_bound = -1}, {3}), Result(0x2a7b5124, {0x7e}));
}

TEST_F(Values, ExtremeScaleBytesDequantize) {
  for (const CodeType code : {fp8, fp4}) {
    const Tensors tensors(
        {.rows = 3, .cols = 1, .type = ElementType::f32, .code = code, .scale = ScaleKind::e8m0});
    const Bytes fours(3, static_cast<std::uint8_t>(reference::nearest_code(code, 4)));
    const Bytes scales = {0, 1, 255};
    support::copy_to_device(tensors.pointers().q, fours.data(), 3);
    support::copy_to_device(tensors.pointers().scales, scales.data(), 3);
    ASSERT_TRUE(dequantize(tensors.problem(), tensors.pointers()));
    EXPECT_EQ(tensors.x_row(0)[0], 0x1p-125);
    EXPECT_EQ(tensors.x_row(1)[0], 0x1p-124);
    EXPECT_TRUE(std::isnan(tensors.x_row(2)[0]));
  }
}

TEST_F(Values, EveryCodeDequantizes) {
  Bytes codes(256);
  for (int i = 0; i < 256; ++i) codes[i] = static_cast<std::uint8_t>(i);
  for (const ElementType type : input_types) {
    for (const auto& [code, scale] : mixes()) {
      const Tensors tensors = expect_right(
          {.rows = 1, .cols = code == fp4 ? 512 : 256, .type = type, .code = code, .scale = scale});
      support::copy_to_device(tensors.pointers().q, codes.data(), codes.size());
      EXPECT_EQ(tensors.check_dequantize(), "") << tensors.problem().describe();
    }
  }
}

TEST_F(Values, GatedSiluEqualsTheSeparateSteps) {
  for (const ElementType type : {ElementType::bf16, ElementType::f16}) {
    const Problem gated{.rows = 9, .cols = 384, .type = type, .gated_silu = true};
    std::vector<double> x = support::random_values(type, 9 * 768, 3);
    std::vector<double> activated;
    for (int i = 0; i < 9 * 384; ++i) {
      double& gate = x[(i / 384 * 768) + (i % 384)];
      const double up = (&gate)[384];
      // A product that is almost a tie could round either way.
      const reference::Bracket bracket = reference::gated_silu(type, gate, up);
      if (bracket.inner != bracket.outer) gate = 0;
      activated.push_back(support::round_to(type, gate / (1 + std::exp(-gate)) * up));
    }
    const Tensors fused = expect_right(gated, x);
    const Tensors separate = expect_right({.rows = 9, .cols = 384, .type = type}, activated);
    EXPECT_EQ(fused.scales(), separate.scales());
    for (int row = 0; row < 9; ++row) EXPECT_EQ(fused.q_row(row), separate.q_row(row));
  }
}

TEST_F(Values, GatedSiluOfExtremeGates) {
  std::vector<double> x(64, 2);
  std::ranges::copy(std::array{-60000.0, -100.0, -0.0, 100.0, nan}, x.begin());
  for (const ElementType type : input_types) {
    const Tensors tensors =
        expect_right({.rows = 1, .cols = 32, .type = type, .gated_silu = true}, x);
    EXPECT_EQ(tensors.q_row(0)[0], 0x80);
    EXPECT_EQ(tensors.q_row(0)[3], 0x7e);
  }
}

}  // namespace
}  // namespace cohort::quant
