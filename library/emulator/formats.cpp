#include "formats.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "device.hpp"

namespace cohort::emulator::detail {
namespace {

struct Encoding {
  enum Specials : std::uint8_t {
    ieee,      // Infinity follows the largest code, and NaNs follow that.
    nan_only,  // NaN follows the largest code.
    fnuz,      // NaN takes the place of -0.
    none,
  };

  int sign_bit;
  int fraction_bits;
  int bias;
  std::uint32_t largest;
  Specials specials;
};

Encoding encoding_of(Format format) {
  const bool fnuz = chip.target == Target::gfx942;
  switch (format) {
    case Format::f16:
      return {15, 10, 15, 0x7bff, Encoding::ieee};
    case Format::bf16:
      return {15, 7, 127, 0x7f7f, Encoding::ieee};
    case Format::fp8:
      return fnuz ? Encoding{7, 3, 8, 0x7f, Encoding::fnuz}
                  : Encoding{7, 3, 7, 0x7e, Encoding::nan_only};
    case Format::bf8:
      return fnuz ? Encoding{7, 2, 16, 0x7f, Encoding::fnuz}
                  : Encoding{7, 2, 15, 0x7b, Encoding::ieee};
    case Format::fp6:
      return {5, 3, 1, 0x1f, Encoding::none};
    case Format::bf6:
      return {5, 2, 3, 0x1f, Encoding::none};
    case Format::fp4:
      return {3, 1, 1, 7, Encoding::none};
    default:
      return {31, 23, 127, 0x7f7fffff, Encoding::ieee};
  }
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

float decode_float(const Encoding& encoding, std::uint32_t code) {
  const float sign = (code >> encoding.sign_bit & 1) != 0 ? -1.0F : 1.0F;
  const std::uint32_t magnitude = code & ((1U << encoding.sign_bit) - 1);
  if (encoding.specials == Encoding::fnuz && magnitude == 0 && sign < 0) return NAN;
  if (encoding.specials == Encoding::ieee && magnitude == encoding.largest + 1)
    return sign * INFINITY;
  if (magnitude > encoding.largest) return std::copysign(NAN, sign);
  const int exponent = std::max(1, static_cast<int>(magnitude >> encoding.fraction_bits));
  const std::uint32_t significand = magnitude - ((exponent - 1) << encoding.fraction_bits);
  return sign * static_cast<float>(significand *
                                   power_of_two(exponent - encoding.bias - encoding.fraction_bits));
}

const std::array<float, 256>& byte_table(Format format) {
  static const auto tables = [] {
    std::array<std::array<float, 256>, static_cast<int>(Format::i32)> result{};
    for (std::size_t index = 0; index < result.size(); ++index)
      for (int code = 0; code < 256; ++code)
        result[index][code] = decode(static_cast<Format>(index), code);
    return result;
  }();
  return tables[static_cast<int>(format)];
}

// Free of branches and of subnormal arithmetic, so that a loop over it is vectorised and fast.
float widen_half(std::uint32_t code) {
  const auto magnitude = static_cast<std::int32_t>(code & 0x7fff);
  const std::uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224 : 112) << 23);
  const auto tiny = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400 ? tiny : normal) | (code & 0x8000) << 16);
}

#ifdef __x86_64__
[[gnu::target("f16c")]] void widen_halves_f16c(const std::uint8_t* from, float* to, int count) {
  for (int index = 0; index < count; index += 8) {
    Vec<_Float16, 8> halves;
    std::memcpy(&halves, from + 2 * index, sizeof halves);
    const auto wide = __builtin_convertvector(halves, Vec<float, 8>);
    std::memcpy(to + index, &wide, sizeof wide);
  }
}
#endif

template <class Code, class Widen>
void widen_all(const std::uint8_t* from, float* to, int count, Widen widen) {
  for (int index = 0; index < count; ++index) {
    Code code;
    std::memcpy(&code, from + index * sizeof code, sizeof code);
    to[index] = widen(code);
  }
}

}  // namespace

float decode(Format format, std::uint32_t code) {
  switch (format) {
    case Format::f32:
      return std::bit_cast<float>(code);
    case Format::xf32:
      return std::bit_cast<float>(code & ~0x1fffU);
    case Format::i8:
      return static_cast<std::int8_t>(code);
    case Format::u8:
      return static_cast<std::uint8_t>(code);
    default:
      return decode_float(encoding_of(format), code);
  }
}

std::uint32_t encode(Format format, double value) {
  const Encoding encoding = encoding_of(format);
  const std::uint32_t sign = (std::signbit(value) ? 1U : 0U) << encoding.sign_bit;
  const std::uint32_t nan = encoding.specials == Encoding::fnuz
                                ? 1U << encoding.sign_bit
                                : sign | ((1U << encoding.sign_bit) - 1);
  if (std::isnan(value)) return nan;

  const double size = std::min(std::abs(value), 0x1p200);
  const int least = 1 - encoding.bias;
  const int exponent =
      std::max(least, static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52) - 1023);
  // Adding 2^52 rounds to an integer, ties to even.
  const double steps = size * power_of_two(encoding.fraction_bits - exponent) + 0x1p52 - 0x1p52;
  const std::uint64_t magnitude =
      (static_cast<std::uint64_t>(exponent - least) << encoding.fraction_bits) +
      static_cast<std::uint32_t>(steps);
  if (magnitude == 0 && encoding.specials == Encoding::fnuz) return 0;
  if (magnitude <= encoding.largest) return sign | magnitude;
  if (encoding.specials == Encoding::none) return sign | encoding.largest;
  return encoding.specials == Encoding::ieee ? sign | (encoding.largest + 1) : nan;
}

void decode_packed(Format format, const void* from, float* to, int count) {
  const auto* bytes = static_cast<const std::uint8_t*>(from);
  const int bits = bits_of(format);
  if (bits == 32) {
    widen_all<std::uint32_t>(bytes, to, count, [=](auto code) { return decode(format, code); });
  } else if (format == Format::f16) {
#ifdef __x86_64__
    if (count % 8 == 0 && __builtin_cpu_supports("f16c"))
      return widen_halves_f16c(bytes, to, count);
#endif
    widen_all<std::uint16_t>(bytes, to, count, [](auto code) { return widen_half(code); });
  } else if (format == Format::bf16) {
    widen_all<std::uint16_t>(bytes, to, count,
                             [](std::uint32_t code) { return std::bit_cast<float>(code << 16); });
  } else if (const auto& table = byte_table(format); bits == 8) {
    widen_all<std::uint8_t>(bytes, to, count, [&](auto code) { return table[code]; });
  } else {
    for (int index = 0, bit = 0; index < count; ++index, bit += bits) {
      const unsigned pair = bytes[bit / 8] | bytes[(bit + bits - 1) / 8] << 8;
      to[index] = table[pair >> bit % 8 & 0xff];
    }
  }
}

}  // namespace cohort::emulator::detail

// Clang calls this to narrow to __bf16, and libgcc has it only from version 13.
extern "C" [[gnu::weak]] __bf16 __truncsfbf2(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded =
      std::isnan(value) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return __builtin_bit_cast(__bf16, static_cast<std::uint16_t>(rounded >> 16));
}
