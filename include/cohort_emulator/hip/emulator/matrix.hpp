// MFMA and WMMA builtins. Each names its shape and formats; one routine executes them all.
#pragma once

#include <hip/emulator/types.hpp>

namespace cohort::emulator::detail {

struct MatrixShape {
  const char* name;
  unsigned targets;
  int side;    // M and N.
  int depth;   // K.
  int blocks;  // Independent products.
  Format accumulator;
};

struct MatrixScale {
  std::uint64_t bytes = 0;
  int select = 0;
  int format = 0;
};

// One lane's share of an instruction. D replaces C.
struct MatrixOperands {
  const MatrixShape* shape;
  const void* a;
  const void* b;
  void* c;
  Format a_format;
  Format b_format;
  bool modified = false;  // A negation, reuse hint, clamp or lane pattern was asked for.
  int broadcast_size = 0;
  int broadcast_block = 0;
  int scale_depth = 0;  // Values of K that share a scale; 0 if there are no scales.
  MatrixScale a_scale = {};
  MatrixScale b_scale = {};
};

void multiply(const MatrixOperands& operands, int line);

// The format that a number stands for in the f8f6f4 instructions.
Format mixed_format(int code);

}  // namespace cohort::emulator::detail

#define COHORT_EMULATOR_MULTIPLY(name, targets, side, depth, blocks, accumulator, ...) \
  namespace emu = cohort::emulator::detail;                                            \
  using emu::Format, emu::mixed_format;                                                \
  static constexpr emu::MatrixShape shape{#name, emu::targets, side,                   \
                                          depth, blocks,       Format::accumulator};   \
  emu::multiply({&shape, &a, &b, &c, __VA_ARGS__}, line);                              \
  return c

#define COHORT_EMULATOR_MFMA(name, targets, side, depth, blocks, In, a_format, b_format, Sum, sum) \
  inline auto __builtin_amdgcn_##name(In a, In b,                                                  \
                                      COHORT_EMULATOR_VEC(Sum, (side) * (side) * (blocks) / 64) c, \
                                      int cbsz, int abid, int blgp, COHORT_EMULATOR_LINE) {        \
    COHORT_EMULATOR_MULTIPLY(name, targets, side, depth, blocks, sum, Format::a_format,            \
                             Format::b_format, blgp != 0, cbsz, abid);                             \
  }
#define COHORT_EMULATOR_MFMA_F32(name, targets, side, depth, blocks, T, count, format) \
  COHORT_EMULATOR_MFMA(mfma_f32_##name, targets, side, depth, blocks,                  \
                       COHORT_EMULATOR_VEC(T, count), format, format, float, f32)
// clang-format off
COHORT_EMULATOR_MFMA(mfma_f32_16x16x4f32, on_cdna, 16, 4, 1, float, f32, f32, float, f32)
COHORT_EMULATOR_MFMA(mfma_f32_32x32x2f32, on_cdna, 32, 2, 1, float, f32, f32, float, f32)
COHORT_EMULATOR_MFMA(mfma_f32_4x4x1f32, on_cdna, 4, 1, 16, float, f32, f32, float, f32)
COHORT_EMULATOR_MFMA_F32(16x16x8_xf32, on_gfx942, 16, 8, 1, float, 2, xf32)
COHORT_EMULATOR_MFMA_F32(32x32x4_xf32, on_gfx942, 32, 4, 1, float, 2, xf32)
COHORT_EMULATOR_MFMA_F32(16x16x16f16, on_cdna, 16, 16, 1, _Float16, 4, f16)
COHORT_EMULATOR_MFMA_F32(32x32x8f16, on_cdna, 32, 8, 1, _Float16, 4, f16)
COHORT_EMULATOR_MFMA_F32(16x16x4f16, on_cdna, 16, 4, 4, _Float16, 4, f16)
COHORT_EMULATOR_MFMA_F32(4x4x4f16, on_cdna, 4, 4, 16, _Float16, 4, f16)
COHORT_EMULATOR_MFMA_F32(16x16x16bf16_1k, on_cdna, 16, 16, 1, short, 4, bf16)
COHORT_EMULATOR_MFMA_F32(32x32x8bf16_1k, on_cdna, 32, 8, 1, short, 4, bf16)
COHORT_EMULATOR_MFMA_F32(16x16x4bf16_1k, on_cdna, 16, 4, 4, short, 4, bf16)
COHORT_EMULATOR_MFMA_F32(4x4x4bf16_1k, on_cdna, 4, 4, 16, short, 4, bf16)
COHORT_EMULATOR_MFMA_F32(16x16x32_f16, on_gfx950, 16, 32, 1, _Float16, 8, f16)
COHORT_EMULATOR_MFMA_F32(32x32x16_f16, on_gfx950, 32, 16, 1, _Float16, 8, f16)
COHORT_EMULATOR_MFMA_F32(16x16x32_bf16, on_gfx950, 16, 32, 1, __bf16, 8, bf16)
COHORT_EMULATOR_MFMA_F32(32x32x16_bf16, on_gfx950, 32, 16, 1, __bf16, 8, bf16)
COHORT_EMULATOR_MFMA(mfma_i32_4x4x4i8, on_cdna, 4, 4, 16, int, i8, i8, int, i32)
COHORT_EMULATOR_MFMA(mfma_i32_16x16x32_i8, on_cdna, 16, 32, 1, std::int64_t, i8, i8, int, i32)
COHORT_EMULATOR_MFMA(mfma_i32_32x32x16_i8, on_cdna, 32, 16, 1, std::int64_t, i8, i8, int, i32)
COHORT_EMULATOR_MFMA(mfma_i32_16x16x64_i8, on_gfx950, 16, 64, 1, COHORT_EMULATOR_VEC(int, 4), i8, i8, int, i32)
COHORT_EMULATOR_MFMA(mfma_i32_32x32x32_i8, on_gfx950, 32, 32, 1, COHORT_EMULATOR_VEC(int, 4), i8, i8, int, i32)
// clang-format on

#define COHORT_EMULATOR_MFMA_SCALE(side, depth)                                                    \
  inline auto __builtin_amdgcn_mfma_scale_f32_##side##x##side##x##depth##_f8f6f4(                  \
      COHORT_EMULATOR_VEC(int, 8) a, COHORT_EMULATOR_VEC(int, 8) b,                                \
      COHORT_EMULATOR_VEC(float, (side) * (side) / 64) c, int a_format, int b_format,              \
      int a_select, unsigned a_scale, int b_select, unsigned b_scale, COHORT_EMULATOR_LINE) {      \
    COHORT_EMULATOR_MULTIPLY(mfma_scale_f32_##side##x##side##x##depth##_f8f6f4, on_gfx950, side,   \
                             depth, 1, f32, mixed_format(a_format), mixed_format(b_format), false, \
                             0, 0, 32, {a_scale, a_select, 0}, {b_scale, b_select, 0});            \
  }
COHORT_EMULATOR_MFMA_SCALE(16, 128)
COHORT_EMULATOR_MFMA_SCALE(32, 64)

#define COHORT_EMULATOR_WMMA(name, depth, T, format, Sum, sum)                                    \
  inline auto __builtin_amdgcn_##name(bool negate_a, COHORT_EMULATOR_VEC(T, (depth) / 2) a,       \
                                      bool negate_b, COHORT_EMULATOR_VEC(T, (depth) / 2) b,       \
                                      short c_modifier, COHORT_EMULATOR_VEC(Sum, 8) c,            \
                                      bool reuse_a, bool reuse_b, COHORT_EMULATOR_LINE) {         \
    COHORT_EMULATOR_MULTIPLY(name, on_gfx1250, 16, depth, 1, sum, Format::format, Format::format, \
                             negate_a || negate_b || c_modifier != 0 || reuse_a || reuse_b);      \
  }
COHORT_EMULATOR_WMMA(wmma_f32_16x16x4_f32, 4, float, f32, float, f32)
COHORT_EMULATOR_WMMA(wmma_f32_16x16x32_f16, 32, _Float16, f16, float, f32)
COHORT_EMULATOR_WMMA(wmma_f32_16x16x32_bf16, 32, __bf16, bf16, float, f32)
COHORT_EMULATOR_WMMA(wmma_f16_16x16x32_f16, 32, _Float16, f16, _Float16, f16)
COHORT_EMULATOR_WMMA(wmma_bf16_16x16x32_bf16, 32, __bf16, bf16, __bf16, bf16)

#define COHORT_EMULATOR_WMMA_8BIT(depth, x, y, Sum, sum)                                        \
  inline auto __builtin_amdgcn_wmma_##sum##_16x16x##depth##_##x##_##y(                          \
      COHORT_EMULATOR_VEC(int, (depth) / 8) a, COHORT_EMULATOR_VEC(int, (depth) / 8) b,         \
      short c_modifier, COHORT_EMULATOR_VEC(Sum, 8) c, bool reuse_a, bool reuse_b,              \
      COHORT_EMULATOR_LINE) {                                                                   \
    COHORT_EMULATOR_MULTIPLY(wmma_##sum##_16x16x##depth##_##x##_##y, on_gfx1250, 16, depth, 1,  \
                             sum, Format::x, Format::y, c_modifier != 0 || reuse_a || reuse_b); \
  }
#define COHORT_EMULATOR_8BIT(x, y)                                                                 \
  COHORT_EMULATOR_MFMA(mfma_f32_16x16x32_##x##_##y, on_cdna, 16, 32, 1, std::int64_t, x, y, float, \
                       f32)                                                                        \
  COHORT_EMULATOR_MFMA(mfma_f32_32x32x16_##x##_##y, on_cdna, 32, 16, 1, std::int64_t, x, y, float, \
                       f32)                                                                        \
  COHORT_EMULATOR_WMMA_8BIT(64, x, y, float, f32)                                                  \
  COHORT_EMULATOR_WMMA_8BIT(128, x, y, float, f32)                                                 \
  COHORT_EMULATOR_WMMA_8BIT(64, x, y, _Float16, f16)                                               \
  COHORT_EMULATOR_WMMA_8BIT(128, x, y, _Float16, f16)
COHORT_EMULATOR_8BIT(fp8, fp8)
COHORT_EMULATOR_8BIT(fp8, bf8)
COHORT_EMULATOR_8BIT(bf8, fp8)
COHORT_EMULATOR_8BIT(bf8, bf8)

inline auto __builtin_amdgcn_wmma_i32_16x16x64_iu8(bool signed_a, COHORT_EMULATOR_VEC(int, 8) a,
                                                   bool signed_b, COHORT_EMULATOR_VEC(int, 8) b,
                                                   COHORT_EMULATOR_VEC(int, 8) c, bool reuse_a,
                                                   bool reuse_b, bool clamp = false,
                                                   COHORT_EMULATOR_LINE) {
  COHORT_EMULATOR_MULTIPLY(wmma_i32_16x16x64_iu8, on_gfx1250, 16, 64, 1, i32,
                           signed_a ? Format::i8 : Format::u8, signed_b ? Format::i8 : Format::u8,
                           reuse_a || reuse_b || clamp);
}

inline auto __builtin_amdgcn_wmma_f32_16x16x128_f8f6f4(int a_format, COHORT_EMULATOR_VEC(int, 16) a,
                                                       int b_format, COHORT_EMULATOR_VEC(int, 16) b,
                                                       short c_modifier,
                                                       COHORT_EMULATOR_VEC(float, 8) c,
                                                       COHORT_EMULATOR_LINE) {
  COHORT_EMULATOR_MULTIPLY(wmma_f32_16x16x128_f8f6f4, on_gfx1250, 16, 128, 1, f32,
                           mixed_format(a_format), mixed_format(b_format), c_modifier != 0);
}

#define COHORT_EMULATOR_WMMA_SCALE(name, Scale, scale_depth)                                      \
  inline auto __builtin_amdgcn_##name(                                                            \
      int a_format, COHORT_EMULATOR_VEC(int, 16) a, int b_format, COHORT_EMULATOR_VEC(int, 16) b, \
      short c_modifier, COHORT_EMULATOR_VEC(float, 8) c, int a_select, int a_scale_format,        \
      Scale a_scale, int b_select, int b_scale_format, Scale b_scale, bool reuse_a, bool reuse_b, \
      COHORT_EMULATOR_LINE) {                                                                     \
    COHORT_EMULATOR_MULTIPLY(name, on_gfx1250, 16, 128, 1, f32, mixed_format(a_format),           \
                             mixed_format(b_format), c_modifier != 0 || reuse_a || reuse_b, 0, 0, \
                             scale_depth, {a_scale, a_select, a_scale_format},                    \
                             {b_scale, b_select, b_scale_format});                                \
  }
COHORT_EMULATOR_WMMA_SCALE(wmma_scale_f32_16x16x128_f8f6f4, std::uint32_t, 32)
COHORT_EMULATOR_WMMA_SCALE(wmma_scale16_f32_16x16x128_f8f6f4, std::uint64_t, 16)

#undef COHORT_EMULATOR_8BIT
#undef COHORT_EMULATOR_MFMA
#undef COHORT_EMULATOR_MFMA_F32
#undef COHORT_EMULATOR_MFMA_SCALE
#undef COHORT_EMULATOR_MULTIPLY
#undef COHORT_EMULATOR_WMMA
#undef COHORT_EMULATOR_WMMA_8BIT
#undef COHORT_EMULATOR_WMMA_SCALE
