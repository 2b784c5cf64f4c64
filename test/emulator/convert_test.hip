// Conversions and dot products.
#include <cmath>

#include "harness.hpp"

namespace cohort::emulator::test {
namespace {

using Halves = Vec<_Float16, 2>;

int to_fp8(float value) { return __builtin_amdgcn_cvt_pk_fp8_f32(value, 0, 0, false); }
int to_bf8(float value) { return __builtin_amdgcn_cvt_pk_bf8_f32(value, 0, 0, false); }
float from_fp8(int code) { return __builtin_amdgcn_cvt_f32_fp8(code << 16, 2); }
float from_bf8(int code) { return __builtin_amdgcn_cvt_pk_f32_bf8(code << 24, true)[1]; }

// Every code, every tie between neighbours, and the floats next to each tie.
void check_rounding(int (*narrow)(float), float (*widen)(int), int largest) {
  for (int code = 0; code < largest; ++code) {
    const float tie = (widen(code) + widen(code + 1)) / 2;
    EXPECT_EQ(narrow(widen(code)), code);
    EXPECT_EQ(narrow(-widen(code + 1)), 0x81 + code);
    EXPECT_EQ(narrow(std::nextafter(tie, 0.0F)), code);
    EXPECT_EQ(narrow(tie), code + code % 2);
    EXPECT_EQ(narrow(std::nextafter(tie, INFINITY)), code + 1);
  }
}

TEST(Convert, Fp8) {
  constexpr int largest = gfx942 ? 0x7f : 0x7e;
  constexpr int nan = largest + 1;
  check_rounding(to_fp8, from_fp8, largest);
  EXPECT_EQ(from_fp8(1), gfx942 ? 0x1p-10F : 0x1p-9F);
  EXPECT_EQ(from_fp8(largest), gfx942 ? 240 : 448);
  EXPECT_TRUE(std::isnan(from_fp8(nan)));
  EXPECT_EQ(to_fp8(gfx942 ? 247.9F : 464), largest);
  for (const float value : {gfx942 ? 248 : 464.1F, INFINITY, NAN}) EXPECT_EQ(to_fp8(value), nan);
  EXPECT_EQ(to_fp8(-1e-9F), gfx942 ? 0 : 0x80);
  EXPECT_EQ(__builtin_amdgcn_cvt_pk_fp8_f32(from_fp8(0x12), from_fp8(0x34), 0x7777abcd, true),
            0x3412abcd);
}

TEST(Convert, Bf8) {
  constexpr int largest = gfx942 ? 0x7f : 0x7b;
  check_rounding(to_bf8, from_bf8, largest);
  EXPECT_EQ(from_bf8(1), gfx942 ? 0x1p-17F : 0x1p-16F);
  EXPECT_EQ(from_bf8(largest), 57344);
  EXPECT_EQ(to_bf8(61439), largest);
  EXPECT_EQ(to_bf8(-61440), gfx942 ? 0x80 : 0xfc);
  EXPECT_TRUE(std::isnan(from_bf8(to_bf8(NAN))));
}

TEST(Convert, Bf16RoundsToNearestEven) {
  const auto narrow = [](std::uint32_t bits) {
    const volatile auto value = __builtin_bit_cast(float, bits);
    return __builtin_bit_cast(std::uint16_t, static_cast<__bf16>(value));
  };
  EXPECT_EQ(narrow(0x3f808000), 0x3f80);
  EXPECT_EQ(narrow(0x3f808001), 0x3f81);
  EXPECT_EQ(narrow(0x3f818000), 0x3f82);
  EXPECT_GT(narrow(0x7f800001), 0x7f80);
}

#if defined(COHORT_EMULATE_GFX950)

TEST(ConvertDeathTest, ScaledPairs) {
  const auto to_fp4 = [](float a, float b, float scale) {
    return __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(0xaaaaaaaa, a, b, scale, 2);
  };
  EXPECT_EQ(to_fp4(6, -10, 7.9F), 0xaac3aaaaU);  // Only the scale's exponent counts.
  EXPECT_EQ(to_fp4(INFINITY, -100, 1), 0xaaf7aaaaU);
  const auto codes =
      __builtin_amdgcn_cvt_scalef32_pk_fp8_f16(Vec<short, 2>{1, 2}, Halves{4, 2000}, 4, true);
  EXPECT_EQ(__builtin_bit_cast(unsigned, codes), 0x7f380001U);
  EXPECT_EQ(float{__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(0xd100, 8, 1)[1]}, -24);
  EXPECT_EQ(to_fp4(1e-40F, 0, 1), 0xaa00aaaaU);
  EXPECT_DEATH(to_fp4(1e-38F, 0, 0x1p-126F), "subnormal.*unverified");
  EXPECT_DEATH(to_fp4(NAN, 0, 1), "NaN is unverified");
  EXPECT_DEATH(to_fp4(1, 1, 0), "exponent field is 0");
}

#elif defined(COHORT_EMULATE_GFX1250)

TEST(ConvertDeathTest, ScaledEights) {
  const Vec<__bf16, 8> values = {0, 1, 2, 3, 4, -6, 8, 1024};
  EXPECT_EQ(__builtin_amdgcn_cvt_scalef32_pk8_fp4_bf16(values, 2), 0x76d43210U);
  EXPECT_EQ(
      __builtin_bit_cast(std::uint64_t, __builtin_amdgcn_cvt_scalef32_pk8_fp8_bf16(values, 2)),
      0x7f48c4403c383000U);
  EXPECT_DEATH(__builtin_amdgcn_cvt_scalef32_pk8_fp8_bf16(values, 3), "disputed");
  EXPECT_DEATH(__builtin_amdgcn_cvt_scalef32_pk8_fp8_bf16(values, 0), "unverified");
  const auto widen = [](unsigned scales) {
    run(1, 0, [=](int) {
      EXPECT_EQ(float{__builtin_amdgcn_cvt_scale_pk8_f32_fp4(0x76d43210, scales, 0)[5]}, -6);
    });
  };
  widen(0x80808080);
  EXPECT_DEATH(widen(0x80), "disputed");
}

#endif

#ifndef COHORT_EMULATE_GFX1250

TEST(DotDeathTest, Products) {
  EXPECT_EQ(__builtin_amdgcn_fdot2(Halves{2, 3}, Halves{5, -7}, 0.5F, false), -10.5F);
  EXPECT_EQ(__builtin_amdgcn_sdot4(0x01ff0203, 0x04050607, 100, false), 132);
  EXPECT_DEATH(__builtin_amdgcn_fdot2(Halves{0x1p-20F16, 0}, Halves{1, 1}, 0, false),
               "subnormals is unverified");
}

#endif

TEST(Arithmetic, MedianLosesNanAndPermutePicksBytes) {
  EXPECT_EQ(__builtin_amdgcn_fmed3f(9, -4, 4), 4);
  EXPECT_EQ(__builtin_amdgcn_fmed3f(1, -4, 4), 1);
  EXPECT_EQ(__builtin_amdgcn_fmed3f(NAN, -4, 4), -4);
  EXPECT_EQ(__builtin_amdgcn_perm(0x87665544, 0x33221100, 0x0b0c0601), 0xff006611U);
}

}  // namespace
}  // namespace cohort::emulator::test
