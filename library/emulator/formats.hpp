// Number formats, as the emulated target reads and writes them.
#pragma once

#include <cstdint>
#include <hip/emulator/types.hpp>

namespace cohort::emulator::detail {

constexpr int bits_of(Format format) {
  switch (format) {
    case Format::f32:
    case Format::xf32:
    case Format::i32:
      return 32;
    case Format::f16:
    case Format::bf16:
      return 16;
    case Format::fp6:
    case Format::bf6:
      return 6;
    case Format::fp4:
      return 4;
    default:
      return 8;
  }
}

// Ignores the bits above the format's.
float decode(Format format, std::uint32_t code);

// To a floating-point format: rounds to nearest even, and only fp4 and fp6 saturate.
std::uint32_t encode(Format format, double value);

// Values packed from the low bits of the first byte on.
void decode_packed(Format format, const void* from, float* to, int count);

}  // namespace cohort::emulator::detail
