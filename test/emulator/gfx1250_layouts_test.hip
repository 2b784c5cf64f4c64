// Runs WMMA and the transposing loads against their layouts, written out here as formulas.
#include "layouts.hpp"

namespace cohort::emulator::test {
namespace {

int k_of(Number number, int h, int e) {
  if (number.bits == 32) return 2 * h + e;
  if (number.bits == 16) return 16 * (e >> 3) + 8 * h + (e & 7);
  if (number.bits == 8) return 32 * (e >> 4) + 16 * h + (e & 15);
  return 64 * (e >> 5) + 32 * h + (e & 31);
}

// With scales, A's are in the upper 16 lanes and B's in the lower.
int check(int depth, Number a, Number b, Instruction instruction, int scales = 0) {
  Layouts layouts;
  for (int lane = 0; lane < 32; ++lane) {
    const int r = lane & 15;
    const int h = lane >> 4;
    for (int e = 0; e < depth / 2; ++e) {
      layouts.a.push_back({lane, e, r, k_of(a, h, e)});
      layouts.b.push_back({lane, e, k_of(b, h, e), r});
    }
    for (int e = 0; e < 8; ++e) layouts.d.push_back({lane, e, 8 * h + e, r});
    for (int j = 0; j < scales; ++j) {
      if (h == 1) layouts.a_scales.push_back({lane, j, r, j});
      if (h == 0) layouts.b_scales.push_back({lane, j, j, r});
    }
  }
  return mismatches(layouts, a, b, instruction);
}

#define WMMA(name, ...) [](Lane& l) { l.set(__builtin_amdgcn_wmma_##name(__VA_ARGS__)); }
#define WIDE(name) WMMA(name, false, l.a, false, l.b, 0, l.c, false, false)
#define NARROW(name) WMMA(name, l.a, l.b, 0, l.c, false, false)
#define SCALED(name, a_format, b_format)                                                         \
  WMMA(name##_f32_16x16x128_f8f6f4, a_format, l.a, b_format, l.b, 0, l.c, 1, 0, l.a_scale, 0, 0, \
       l.b_scale, false, false)

TEST(Wmma, Layouts) {
  EXPECT_EQ(check(4, f32, f32, WIDE(f32_16x16x4_f32)), 0);
  EXPECT_EQ(check(32, f16, f16, WIDE(f32_16x16x32_f16)), 0);
  EXPECT_EQ(check(32, bf16, bf16, WIDE(f32_16x16x32_bf16)), 0);
  EXPECT_EQ(check(64, fp8, bf8, NARROW(f32_16x16x64_fp8_bf8)), 0);
  EXPECT_EQ(check(128, bf8, fp8, NARROW(f32_16x16x128_bf8_fp8)), 0);
  EXPECT_EQ(check(64, i8, i8, WMMA(i32_16x16x64_iu8, true, l.a, true, l.b, l.c, false, false)), 0);
  EXPECT_EQ(check(128, fp8, bf8, WMMA(f32_16x16x128_f8f6f4, 0, l.a, 1, l.b, 0, l.c)), 0);
}

TEST(Wmma, ScaledLayouts) {
  EXPECT_EQ(check(128, fp8, fp8, SCALED(scale, 0, 0), 4), 0);
  EXPECT_EQ(check(128, fp8, fp4, SCALED(scale, 0, 4), 4), 0);
  EXPECT_EQ(check(128, fp4, fp4, SCALED(scale, 4, 4), 4), 0);
  EXPECT_EQ(check(128, fp6, bf6, SCALED(scale, 2, 3), 4), 0);
  EXPECT_EQ(check(128, fp4, bf8, SCALED(scale16, 4, 1), 8), 0);
}

TEST(Wmma, AccumulatesInHalves) {
  run(1, 0, [](int lane) {
    const Vec<_Float16, 16> x = 0.5F16;
    const auto d = __builtin_amdgcn_wmma_f16_16x16x32_f16(false, x, false, x, 0,
                                                          Vec<_Float16, 8>(lane), false, false);
    EXPECT_EQ(float{d[7]}, 8 + lane);
  });
}

TEST(WmmaDeathTest, DisputedFormsAbort) {
  EXPECT_DEATH(check(128, fp4, fp4, WMMA(f32_16x16x128_f8f6f4, 4, l.a, 4, l.b, 0, l.c)),
               "disputed");
  EXPECT_DEATH(
      check(4, f32, f32, WMMA(f32_16x16x4_f32, true, l.a, false, l.b, 0, l.c, false, false)),
      "unverified");
}

// From LDS that holds [k][16 columns], the recipes give a lane its column in WMMA's order of k.
TEST(TransposingLoads, GiveWmmaOperands) {
  run(1, 2048, [](int l) {
    const int h = l >> 4;
    for (int index = l; index < 32 * 16; index += 32) lds_put<short>(2 * index, index);
    for (int index = l; index < 64 * 16; index += 32) lds_put<char>(1024 + index, index % 127);
    for (int j = 0; j < 2; ++j) {
      const int at = (16 * j + 8 * h + (l & 7)) * 16 + 8 * (l >> 3 & 1);
      const auto got = __builtin_amdgcn_ds_load_tr16_b128_v8i16(lds_at(2 * at));
      for (int e = 0; e < 8; ++e) EXPECT_EQ(int{got[e]}, k_of(f16, h, 8 * j + e) * 16 + l % 16);
    }
    for (int j = 0; j < 4; ++j) {
      const int k = 32 * (j >> 1) + 8 * (j & 1) + 16 * h + 4 * (l >> 3 & 1) + (l & 3);
      const auto got = __builtin_bit_cast(
          Vec<char, 8>,
          __builtin_amdgcn_ds_load_tr8_b64_v2i32(lds_at(1024 + k * 16 + 8 * (l >> 2 & 1))));
      for (int e = 0; e < 8; ++e)
        EXPECT_EQ(int{got[e]}, (k_of(fp8, h, 8 * j + e) * 16 + l % 16) % 127);
    }
  });
}

}  // namespace
}  // namespace cohort::emulator::test
