// A lane's own arithmetic: conversions, dot products and byte permutes.
#include <cmath>
#include <cstring>
#include <hip/emulator/convert.hpp>
#include <hip/emulator/language.hpp>

#include "block.hpp"
#include "formats.hpp"

namespace cohort::emulator::detail {
namespace {

bool is_subnormal(float value) { return std::fpclassify(value) == FP_SUBNORMAL; }

double scale_factor(const Conversion& conversion, float scale) {
  const auto bits = std::bit_cast<std::uint32_t>(scale);
  const std::uint32_t exponent = bits >> 23 & 0xff;
  if (is_gfx1250() && scale == INFINITY && conversion.to == Format::fp8) return NAN;
  if (exponent == 0 || exponent == 255)
    fail("%s with a scale whose exponent field is %u is unverified", conversion.name, exponent);
  if (is_gfx1250() && bits != exponent << 23)
    fail("%s with scale %g, not a positive power of two, is disputed", conversion.name, scale);
  return std::bit_cast<float>(exponent << 23);
}

std::uint32_t narrow(const Conversion& conversion, float value, double factor) {
  if (conversion.to == Format::fp4 && std::isnan(value))
    fail("%s of NaN is unverified", conversion.name);
  const std::uint32_t code = encode(conversion.to, value / factor);
  if (conversion.targets == on_gfx950 && conversion.from == Format::f32 && is_subnormal(value) &&
      code != encode(conversion.to, std::copysign(0.0, value)))
    fail("%s of a subnormal that does not round to zero is unverified", conversion.name);
  return code;
}

int piece_shift(const Conversion& conversion, int piece, int piece_bits) {
  if (piece < 0 || piece >= 32 / piece_bits) fail("%s has no piece %d", conversion.name, piece);
  return piece * piece_bits;
}

void require_paired_scales(Wave& wave, LaneMask active) {
  for_each_lane(active, [&](int lane) {
    const unsigned bytes = wave.operands<unsigned>(lane);
    if (bytes != (bytes & 0xff) * 0x01010101U || !has_lane(active, lane ^ 16) ||
        bytes != wave.operands<unsigned>(lane ^ 16))
      fail(
          "which scale byte cvt_scale_pk8 reads is disputed: all four must be equal, in this "
          "lane and in lane %d",
          lane ^ 16);
  });
}

}  // namespace

void convert(const Conversion& conversion, void* to, const void* from, float scale) {
  require_target(conversion.targets, conversion.name);
  const double factor = scale_factor(conversion, scale);
  const int bits = bits_of(conversion.to);
  float values[8];
  decode_packed(conversion.from, from, values, conversion.count);
  std::uint64_t words[4] = {};
  for (int index = 0; index < conversion.count; ++index) {
    const std::uint64_t code = bits <= 8 ? narrow(conversion, values[index], factor)
                                         : encode(conversion.to, values[index] * factor);
    words[index * bits / 64] |= code << index * bits % 64;
  }
  std::memcpy(to, words, conversion.count * bits / 8);
}

unsigned narrow_into(const Conversion& conversion, unsigned old, int piece, const void* from,
                     float scale) {
  const int bits = conversion.count * bits_of(conversion.to);
  const int shift = piece_shift(conversion, piece, bits);
  unsigned codes = 0;
  convert(conversion, &codes, from, scale);
  return (old & ~(((1U << bits) - 1) << shift)) | codes << shift;
}

void widen_from(const Conversion& conversion, void* to, unsigned from, int piece, float scale) {
  from >>= piece_shift(conversion, piece, conversion.count * bits_of(conversion.from));
  convert(conversion, to, &from, scale);
}

float widening_scale(unsigned e8m0_bytes, int line) {
  static constexpr Step step{"cvt_scale_pk8", Step::exchange, require_paired_scales};
  require_target(on_gfx1250, step.name);
  join(step, line, &e8m0_bytes);
  return std::bit_cast<float>((e8m0_bytes & 0xff) << 23);
}

float dot2(Format format, unsigned a, unsigned b, float c, bool clamp) {
  const char* name = format == Format::f16 ? "fdot2" : "fdot2_f32_bf16";
  require_target(format == Format::f16 ? on_cdna : on_gfx950, name);
  if (clamp) fail("%s with clamp is unverified", name);
  const std::uint32_t pairs[] = {a, b};
  float x[4];
  decode_packed(format, pairs, x, 4);
  const auto sum = [&x](float addend) {
    return static_cast<float>(double{x[0]} * x[2] + double{x[1]} * x[3] + addend);
  };
  const float kept = sum(c);
  const float least_normal = format == Format::f16 ? 0x1p-14F : 0x1p-126F;
  for (float& value : x) value = std::abs(value) < least_normal ? 0 : value;
  if (!std::isnan(kept) && (is_subnormal(kept) || kept != sum(is_subnormal(c) ? 0 : c)))
    fail("%s of subnormals is unverified, and flushing them would change this result", name);
  return kept;
}

}  // namespace cohort::emulator::detail

namespace emu = cohort::emulator::detail;

int __builtin_amdgcn_sdot4(int a, int b, int c, bool clamp) {
  emu::require_target(emu::on_cdna, "sdot4");
  if (clamp) emu::fail("sdot4 with clamp is unverified");
  unsigned sum = c;
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<std::int8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
  return static_cast<int>(sum);
}

unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selectors) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  const auto pick = [bytes](unsigned selector) -> unsigned {
    if (selector < 8) return bytes >> 8 * selector & 0xff;
    if (selector < 12) return (bytes >> (16 * (selector - 8) + 15) & 1) * 0xff;
    return selector == 12 ? 0 : 0xff;
  };
  unsigned result = 0;
  for (int shift = 0; shift < 32; shift += 8) result |= pick(selectors >> shift & 0xff) << shift;
  return result;
}
