#include "support/element.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace cohort::support {
namespace {

struct Format {
  const char* name;
  std::size_t bytes;
  int fraction_bits;
  /// Of the least normal value.
  int least_exponent;
};

constexpr Format format_of(ElementType type) {
  constexpr std::array<Format, 5> formats{{{"fp16", 2, 10, -14},
                                           {"bf16", 2, 7, -126},
                                           {"fp32", 4, 23, -126},
                                           {"fp64", 8, 52, -1022},
                                           {"byte", 1, 7, 7}}};
  return formats.at(static_cast<std::size_t>(type));
}

constexpr int sign_bit = 0x8000;

int infinity_code(Format format) { return sign_bit - (1 << format.fraction_bits); }

/// For exponents in a double's normal range; std::ldexp is several times slower.
double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

double decode_half(Format format, int code) {
  const int magnitude = code % sign_bit;
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude == infinity_code(format)) value = std::numeric_limits<double>::infinity();
  if (magnitude < infinity_code(format)) {
    const int binade = std::max((magnitude >> format.fraction_bits) - 1, 0);
    const int steps = magnitude - (binade << format.fraction_bits);
    value = steps * power_of_two(format.least_exponent + binade - format.fraction_bits);
  }
  return std::copysign(value, code >= sign_bit ? -1.0 : 1.0);
}

std::uint16_t encode_half(Format format, double value) {
  const double magnitude = std::abs(value);
  int code = infinity_code(format);
  if (std::isnan(value)) {
    code += 1 << (format.fraction_bits - 1);
  } else if (std::isfinite(value)) {
    const int own_exponent =
        static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52U) - 1023;
    const int exponent = std::max(own_exponent, format.least_exponent);
    const auto steps = std::lrint(magnitude * power_of_two(format.fraction_bits - exponent));
    const int binade = exponent - format.least_exponent;
    code = std::min(code, (binade << format.fraction_bits) + static_cast<int>(steps));
  }
  return static_cast<std::uint16_t>(code + (std::signbit(value) ? sign_bit : 0));
}

template <class T>
T get(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void put(T value, std::byte* element) {
  std::memcpy(element, &value, sizeof value);
}

}  // namespace

const char* name(ElementType type) { return format_of(type).name; }

std::size_t size_of(ElementType type) { return format_of(type).bytes; }

double unit_roundoff(ElementType type) { return power_of_two(-format_of(type).fraction_bits - 1); }

double least_subnormal(ElementType type) {
  const Format format = format_of(type);
  return power_of_two(format.least_exponent) * power_of_two(-format.fraction_bits);
}

double load(ElementType type, const std::byte* element) {
  if (type == ElementType::byte) return get<std::uint8_t>(element);
  if (type == ElementType::f64) return get<double>(element);
  if (type == ElementType::f32) return get<float>(element);
  return decode_half(format_of(type), get<std::uint16_t>(element));
}

void store(ElementType type, double value, std::byte* element) {
  if (type == ElementType::byte) {
    put(static_cast<std::uint8_t>(value), element);
  } else if (type == ElementType::f64) {
    put(value, element);
  } else if (type == ElementType::f32) {
    put(static_cast<float>(value), element);
  } else {
    put(encode_half(format_of(type), value), element);
  }
}

double round_to(ElementType type, double value) {
  std::array<std::byte, sizeof(double)> element{};
  store(type, value, element.data());
  return load(type, element.data());
}

std::vector<double> decode(ElementType type, std::span<const std::byte> elements) {
  const std::size_t size = size_of(type);
  std::vector<double> values(elements.size() / size);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = load(type, &elements[i * size]);
  return values;
}

std::vector<std::byte> encode(ElementType type, std::span<const double> values) {
  const std::size_t size = size_of(type);
  std::vector<std::byte> elements(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) store(type, values[i], &elements[i * size]);
  return elements;
}

}  // namespace cohort::support
