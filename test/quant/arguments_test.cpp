// What the library refuses, and that the check behind the other tests can fail.
#include <gmock/gmock.h>

#include <limits>

#include "cases.hpp"
#include "test/support/device_test.hpp"

namespace cohort::quant {
namespace {

using testing::HasSubstr;

class Arguments : public test::DeviceTest {
 protected:
  /// `change` spoils a valid call. The results must stay poisoned.
  template <class Change>
  static void expect_refusal(const char* message, Change change) {
    const Tensors tensors({.rows = 4, .cols = 256, .live_counts = {0}});
    Problem problem{.rows = 4, .cols = 256};
    Pointers pointers = tensors.pointers();
    pointers.live_counts = nullptr;
    change(problem, pointers);
    const Status status = quantize(problem, pointers);
    EXPECT_EQ(status.code(), StatusCode::invalid_argument) << message;
    EXPECT_THAT(status.message(), HasSubstr(message));
    EXPECT_EQ(tensors.check(), "");
  }
};

#define EXPECT_REFUSAL(message, ...) \
  expect_refusal(message,            \
                 [&]([[maybe_unused]] Problem& p, [[maybe_unused]] Pointers& at) { __VA_ARGS__; })

TEST_F(Arguments, Sizes) {
  EXPECT_REFUSAL("rows = -1", p.rows = -1);
  EXPECT_REFUSAL("cols = 4294967296", p.cols = std::int64_t{1} << 32);
  EXPECT_REFUSAL("experts = 65537", p.experts = 65537);
  EXPECT_REFUSAL("rows * ceil(cols / 32)", p.rows = p.cols = 1 << 20);
  EXPECT_REFUSAL("x_stride = 255", p.x_stride = 255);
  EXPECT_REFUSAL("x_stride = 511", p.x_stride = 511, p.gated_silu = true);
  EXPECT_REFUSAL("q_stride = -256", p.q_stride = -256);
  EXPECT_REFUSAL("x_stride = 35184372088832: 4 steps", p.x_stride = std::int64_t{1} << 45);
  EXPECT_REFUSAL("live_rows.factor = 0", p.live_factor = 0);
}

TEST_F(Arguments, Pointers) {
  EXPECT_REFUSAL("x = null", at.values = nullptr);
  EXPECT_REFUSAL("q = null", at.q = nullptr);
  EXPECT_REFUSAL("scales.data = null", at.scales = nullptr);
  EXPECT_REFUSAL("multiple of 2", at.values = static_cast<std::byte*>(at.values) + 1);
  EXPECT_REFUSAL("multiple of 4", at.scales = static_cast<std::byte*>(at.scales) + 2);
}

TEST_F(Arguments, SizesLeftOut) {
  const Quantize<bf16, fp8_e4m3> defaults;
  EXPECT_REFUSAL("rows = unset", p.rows = defaults.rows);
  EXPECT_REFUSAL("cols = unset", p.cols = defaults.cols);
  const Dequantize<bf16, fp8_e4m3> inverse;
  const Tensors tensors({.rows = 4, .cols = 256});
  EXPECT_THAT(dequantize({.rows = inverse.rows, .cols = 256}, tensors.pointers()).message(),
              HasSubstr("rows = unset"));
  EXPECT_THAT(dequantize({.rows = 4, .cols = inverse.cols}, tensors.pointers()).message(),
              HasSubstr("cols = unset"));
}

TEST_F(Arguments, Overlap) {
  const auto after = [](void* data, int bytes) { return static_cast<std::byte*>(data) + bytes; };
  EXPECT_REFUSAL("must not overlap x = ", at.q = at.values);
  EXPECT_REFUSAL("must not overlap x = ", at.scales = after(at.values, 2044));
  EXPECT_REFUSAL("must not overlap scales.data = ", at.scales = after(at.q, 1020));
  EXPECT_REFUSAL("must not overlap live_rows.counts = ",
                 at.live_counts = static_cast<std::int32_t*>(at.q));
  EXPECT_REFUSAL("must not overlap recipe.amax_bound = ",
                 at.amax_bound = static_cast<float*>(at.scales) + 7);

  const Tensors tensors({.rows = 4, .cols = 256});
  Pointers in_place = tensors.pointers();
  in_place.q = in_place.values;
  EXPECT_THAT(dequantize(tensors.problem(), in_place).message(), HasSubstr("must not overlap q"));
}

TEST_F(Arguments, CodesMayLieInTheGapsOfX) {
  const Tensors apart = expect_right({.rows = 4, .cols = 128, .x_stride = 192});
  Problem problem = apart.problem();
  problem.rows = 3;
  problem.q_stride = 384;
  Pointers pointers = apart.pointers();
  auto* const gap = static_cast<std::byte*>(pointers.values) + 256;
  pointers.q = gap;
  ASSERT_TRUE(quantize(problem, pointers));
  std::vector<std::uint8_t> last_row(128);
  support::copy_to_host(last_row.data(), gap + (2 * 384), 128);
  EXPECT_EQ(last_row, apart.q_row(2));
}

TEST_F(Arguments, Mixes) {
  EXPECT_REFUSAL("fp4 takes e8m0 scales", p.code = CodeType::fp4);
  EXPECT_REFUSAL("int8 takes fp32 scales", p.code = CodeType::int8, p.scale = ScaleKind::e8m0);
  EXPECT_REFUSAL("layout = mx_shuffled", p.layout = ScaleLayout::mx_shuffled,
                 p.grouping = Grouping::per_32);
  EXPECT_REFUSAL("layout = mx_n32k4", p.layout = ScaleLayout::mx_n32k4, p.scale = ScaleKind::e8m0);
  EXPECT_REFUSAL("layout = 9", p.layout = static_cast<ScaleLayout>(9));
  EXPECT_REFUSAL("grouping = 128", p.grouping = static_cast<Grouping>(128));
}

TEST_F(Arguments, Recipes) {
  EXPECT_REFUSAL("rounding = down", p.recipe.rounding = ScaleRounding::down);
  EXPECT_REFUSAL("truncate = true", p.recipe.truncate = true);
  EXPECT_REFUSAL("amax_floor = 0", p.recipe.amax_floor = 0);
  EXPECT_REFUSAL("amax_floor = nan", p.recipe.amax_floor = std::numeric_limits<float>::quiet_NaN());
  EXPECT_REFUSAL("largest_code = 448", p.recipe.largest_code = 448, p.code = CodeType::fp8_fnuz);
  EXPECT_REFUSAL("largest_code = 300", p.recipe.largest_code = 300);
}

TEST_F(Arguments, DequantizationNamesItsOwn) {
  EXPECT_THAT(dequantize({.rows = 4, .cols = 256}, {}).message(), HasSubstr("y = null"));
  EXPECT_THAT(dequantize({.rows = 4, .cols = 256, .x_stride = 9}, {}).message(),
              HasSubstr("y_stride = 9"));
}

TEST_F(Arguments, EmptyProblemsNeedNoPointers) {
  for (const Problem& problem : {Problem{.rows = 0, .cols = 128}, Problem{.rows = 4, .cols = 0},
                                 Problem{.rows = 4, .cols = 128, .experts = 0}}) {
    EXPECT_TRUE(quantize(problem, {}));
    EXPECT_TRUE(dequantize(problem, {}));
  }
}

using Check = test::DeviceTest;

TEST_F(Check, NoticesOneWrongByte) {
  const Problem problem{.rows = 5,
                        .cols = 96,
                        .scale = ScaleKind::e8m0,
                        .grouping = Grouping::per_32,
                        .layout = ScaleLayout::mx_n32k4,
                        .q_stride = 112,
                        .live_counts = {4}};
  const auto fault_after_flipping = [&](void* Pointers::* buffer, std::ptrdiff_t offset) {
    const Tensors tensors = expect_right(problem);
    std::byte* const at = static_cast<std::byte*>(tensors.pointers().*buffer) + offset;
    std::byte byte{};
    support::copy_to_host(&byte, at, 1);
    byte ^= std::byte{1};
    support::copy_to_device(at, &byte, 1);
    return tensors.check();
  };
  EXPECT_THAT(fault_after_flipping(&Pointers::q, 112 + 95), HasSubstr("code (1, 95)"));
  EXPECT_THAT(fault_after_flipping(&Pointers::q, 96), HasSubstr("the gap"));
  EXPECT_THAT(fault_after_flipping(&Pointers::q, 4 * 112), HasSubstr("not live"));
  EXPECT_THAT(fault_after_flipping(&Pointers::q, -1), HasSubstr("beside q"));
  EXPECT_THAT(fault_after_flipping(&Pointers::scales, 6), HasSubstr("scale (1, 2)"));
  EXPECT_THAT(fault_after_flipping(&Pointers::scales, 3), HasSubstr("padding"));
  EXPECT_THAT(fault_after_flipping(&Pointers::scales, 16), HasSubstr("no live row"));
}

}  // namespace
}  // namespace cohort::quant
