// Every bf16 and fp16 value, as a group's maximum and as an element, in every mix and recipe.
#include <gtest/gtest.h>

#include <bit>

#include "cases.hpp"
#include "test/support/device_test.hpp"

namespace cohort::quant {
namespace {

class EveryValue : public test::DeviceTest, public testing::WithParamInterface<ElementType> {
 protected:
  static std::vector<Problem> recipes() {
    std::vector<Problem> all;
    for (const auto& [code, scale] : mixes()) {
      const auto add = [&](QuantRecipe recipe) {
        all.push_back({.type = GetParam(),
                       .code = code,
                       .scale = scale,
                       .grouping = Grouping::per_32,
                       .recipe = recipe});
      };
      add({});
      if (scale == ScaleKind::fp32) add({.divide = true});
      if (code == CodeType::int8) add({.truncate = true});
      if (code == CodeType::fp8_fnuz) add({.largest_code = 224});
      if (scale == ScaleKind::fp32) continue;
      for (const ScaleRounding rounding : roundings) add({.rounding = rounding, .amax_floor = 0});
    }
    return all;
  }
};

/// Writes the bits themselves, so that signalling NaNs arrive as such.
void expect_right_bits(const Problem& problem, const std::vector<std::uint16_t>& bits) {
  const Tensors tensors(problem);
  support::copy_to_device(tensors.pointers().values, bits.data(), 2 * bits.size());
  tensors.quantize();
  EXPECT_EQ(tensors.check(), "") << problem.describe();
}

TEST_P(EveryValue, AsAnElement) {
  // A group takes patterns an odd step apart. A step of 1 keeps it within a binade, and the others
  // spread it over the range of the codes, their subnormals and below.
  const unsigned binade = GetParam() == ElementType::bf16 ? 128 : 1024;
  std::vector<std::uint16_t> bits;
  for (const unsigned step : {1U, (binade / 8) + 1, (binade * 5 / 8) + 1}) {
    for (unsigned i = 0; i < 0x10000; ++i) bits.push_back(static_cast<std::uint16_t>(i * step));
  }
  for (Problem problem : recipes()) {
    problem.rows = 3 * 64;
    problem.cols = 1024;
    expect_right_bits(problem, bits);
  }
}

TEST_P(EveryValue, AsTheMaximum) {
  // Rows of one element, which is its own group.
  std::vector<std::uint16_t> bits(0x8000);
  for (unsigned i = 0; i < bits.size(); ++i)
    bits[i] = static_cast<std::uint16_t>(i + (i % 3 == 0 ? 0x8000 : 0));
  for (Problem problem : recipes()) {
    problem.rows = std::ssize(bits);
    problem.cols = 1;
    problem.grouping = Grouping::per_row;
    expect_right_bits(problem, bits);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryValue, testing::Values(ElementType::bf16, ElementType::f16),
                         [](const auto& info) { return name(info.param); });

using Fp32 = test::DeviceTest;

TEST_F(Fp32, ValuesOnAndBesideEveryTie) {
  // Each bf16 value, and the floats on either side of it.
  std::vector<double> x;
  for (const int offset : {-1, 0, 1}) {
    for (std::uint32_t i = 0; i < 0x10000; ++i) {
      x.push_back(std::bit_cast<float>(((i * 17) << 16U) + offset));
    }
  }
  for (const auto& [code, scale] : mixes()) {
    expect_right(
        {.rows = 3 * 64, .cols = 1024, .type = ElementType::f32, .code = code, .scale = scale}, x);
  }
}

}  // namespace
}  // namespace cohort::quant
