// Conversions to and from 8- and 4-bit floats, and dot products.
#pragma once

#include <hip/emulator/types.hpp>

namespace cohort::emulator::detail {

struct Conversion {
  const char* name;
  unsigned targets;
  Format from;
  Format to;
  int count;
};

// Converts packed values. Narrowing divides by the power of two in `scale`, widening multiplies.
void convert(const Conversion& conversion, void* to, const void* from, float scale);

// The same, where the narrow side is piece `piece` of a dword.
unsigned narrow_into(const Conversion& conversion, unsigned old, int piece, const void* from,
                     float scale);
void widen_from(const Conversion& conversion, void* to, unsigned from, int piece, float scale);

// The factor of gfx1250's widening conversions.
float widening_scale(unsigned e8m0_bytes, int line);

float dot2(Format format, unsigned a, unsigned b, float c, bool clamp);

}  // namespace cohort::emulator::detail

#define COHORT_EMULATOR_CONVERSION(name, targets, from, to, count) \
  namespace emu = cohort::emulator::detail;                        \
  using emu::Format, emu::Vec, emu::widening_scale;                \
  static constexpr emu::Conversion conversion {                    \
    #name, emu::targets, Format::from, Format::to, count           \
  }

// Two values to or from a piece of a dword. `Packed` is that dword's type when it is a result.
#define COHORT_EMULATOR_SCALED_PAIR(narrow, Packed, wide, Wide)                                   \
  inline auto __builtin_amdgcn_cvt_scalef32_pk_##wide##_##narrow(unsigned from, float scale,      \
                                                                 int piece) {                     \
    COHORT_EMULATOR_CONVERSION(cvt_scalef32_pk_##wide##_##narrow, on_gfx950, narrow, wide, 2);    \
    Vec<Wide, 2> to;                                                                              \
    widen_from(conversion, &to, from, piece, scale);                                              \
    return to;                                                                                    \
  }                                                                                               \
  inline auto __builtin_amdgcn_cvt_scalef32_pk_##narrow##_##wide(                                 \
      Packed old, COHORT_EMULATOR_VEC(Wide, 2) from, float scale, int piece) {                    \
    COHORT_EMULATOR_CONVERSION(cvt_scalef32_pk_##narrow##_##wide, on_gfx950, wide, narrow, 2);    \
    return __builtin_bit_cast(                                                                    \
        Packed, narrow_into(conversion, __builtin_bit_cast(unsigned, old), piece, &from, scale)); \
  }

#define COHORT_EMULATOR_SCALED_EIGHT(narrow, Packed, wide, Wide)                                 \
  inline auto __builtin_amdgcn_cvt_scalef32_pk8_##narrow##_##wide(                               \
      COHORT_EMULATOR_VEC(Wide, 8) from, float scale) {                                          \
    COHORT_EMULATOR_CONVERSION(cvt_scalef32_pk8_##narrow##_##wide, on_gfx1250, wide, narrow, 8); \
    Packed to;                                                                                   \
    convert(conversion, &to, &from, scale);                                                      \
    return to;                                                                                   \
  }                                                                                              \
  inline auto __builtin_amdgcn_cvt_scale_pk8_##wide##_##narrow(                                  \
      Packed from, unsigned scales, unsigned /*select*/, COHORT_EMULATOR_LINE) {                 \
    COHORT_EMULATOR_CONVERSION(cvt_scale_pk8_##wide##_##narrow, on_gfx1250, narrow, wide, 8);    \
    Vec<Wide, 8> to;                                                                             \
    convert(conversion, &to, &from, widening_scale(scales, line));                               \
    return to;                                                                                   \
  }

#define COHORT_EMULATOR_SCALED(narrow, Pair, Eight)                                       \
  COHORT_EMULATOR_SCALED_PAIR(narrow, Pair, f32, float)                                   \
  COHORT_EMULATOR_SCALED_PAIR(narrow, Pair, f16, _Float16)                                \
  COHORT_EMULATOR_SCALED_PAIR(narrow, Pair, bf16, __bf16)                                 \
  COHORT_EMULATOR_SCALED_EIGHT(narrow, Eight, f32, float)                                 \
  COHORT_EMULATOR_SCALED_EIGHT(narrow, Eight, f16, _Float16)                              \
  COHORT_EMULATOR_SCALED_EIGHT(narrow, Eight, bf16, __bf16)                               \
  inline auto __builtin_amdgcn_cvt_scalef32_pk_##narrow##_f32(Pair old, float a, float b, \
                                                              float scale, int piece) {   \
    const COHORT_EMULATOR_VEC(float, 2) from{a, b};                                       \
    return __builtin_amdgcn_cvt_scalef32_pk_##narrow##_f32(old, from, scale, piece);      \
  }
COHORT_EMULATOR_SCALED(fp8, COHORT_EMULATOR_VEC(short, 2), COHORT_EMULATOR_VEC(unsigned, 2))
COHORT_EMULATOR_SCALED(bf8, COHORT_EMULATOR_VEC(short, 2), COHORT_EMULATOR_VEC(unsigned, 2))
COHORT_EMULATOR_SCALED(fp4, unsigned, unsigned)

#define COHORT_EMULATOR_UNSCALED(narrow)                                                    \
  inline int __builtin_amdgcn_cvt_pk_##narrow##_f32(float a, float b, int old, bool high) { \
    COHORT_EMULATOR_CONVERSION(cvt_pk_##narrow##_f32, on_all, f32, narrow, 2);              \
    const Vec<float, 2> from{a, b};                                                         \
    return static_cast<int>(narrow_into(conversion, old, high ? 1 : 0, &from, 1.0F));       \
  }                                                                                         \
  inline auto __builtin_amdgcn_cvt_pk_f32_##narrow(int from, bool high) {                   \
    COHORT_EMULATOR_CONVERSION(cvt_pk_f32_##narrow, on_all, narrow, f32, 2);                \
    Vec<float, 2> to;                                                                       \
    widen_from(conversion, &to, from, high ? 1 : 0, 1.0F);                                  \
    return to;                                                                              \
  }                                                                                         \
  inline float __builtin_amdgcn_cvt_f32_##narrow(int from, int byte) {                      \
    COHORT_EMULATOR_CONVERSION(cvt_f32_##narrow, on_all, narrow, f32, 1);                   \
    float to = 0;                                                                           \
    widen_from(conversion, &to, from, byte, 1.0F);                                          \
    return to;                                                                              \
  }
COHORT_EMULATOR_UNSCALED(fp8)
COHORT_EMULATOR_UNSCALED(bf8)

#undef COHORT_EMULATOR_CONVERSION
#undef COHORT_EMULATOR_SCALED
#undef COHORT_EMULATOR_SCALED_EIGHT
#undef COHORT_EMULATOR_SCALED_PAIR
#undef COHORT_EMULATOR_UNSCALED

inline float __builtin_amdgcn_fdot2(COHORT_EMULATOR_VEC(_Float16, 2) a,
                                    COHORT_EMULATOR_VEC(_Float16, 2) b, float c, bool clamp) {
  namespace emu = cohort::emulator::detail;
  return emu::dot2(emu::Format::f16, __builtin_bit_cast(unsigned, a),
                   __builtin_bit_cast(unsigned, b), c, clamp);
}

inline float __builtin_amdgcn_fdot2_f32_bf16(COHORT_EMULATOR_VEC(short, 2) a,
                                             COHORT_EMULATOR_VEC(short, 2) b, float c, bool clamp) {
  namespace emu = cohort::emulator::detail;
  return emu::dot2(emu::Format::bf16, __builtin_bit_cast(unsigned, a),
                   __builtin_bit_cast(unsigned, b), c, clamp);
}

int __builtin_amdgcn_sdot4(int a, int b, int c, bool clamp);
