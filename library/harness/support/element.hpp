// Element types chosen at run time. The conversions share no code with the library's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cohort/core/half.hpp"

namespace cohort::support {

/// A `byte` holds quantized codes. Its value is its bits, from 0 to 255.
enum class ElementType : std::uint8_t { f16, bf16, f32, f64, byte };

template <class T>
inline constexpr ElementType element_type_of = T::is_not_an_element_type;
template <>
inline constexpr ElementType element_type_of<f16> = ElementType::f16;
template <>
inline constexpr ElementType element_type_of<bf16> = ElementType::bf16;
template <>
inline constexpr ElementType element_type_of<float> = ElementType::f32;

/// "fp16", "bf16", "fp32" or "fp64", as command lines spell them.
const char* name(ElementType type);
std::size_t size_of(ElementType type);
/// The largest relative error of rounding a value in the normal range.
double unit_roundoff(ElementType type);
double least_subnormal(ElementType type);

/// Exact.
double load(ElementType type, const std::byte* element);
/// Rounds once, to nearest even.
void store(ElementType type, double value, std::byte* element);
/// The value that `store` would leave.
double round_to(ElementType type, double value);

std::vector<double> decode(ElementType type, std::span<const std::byte> elements);
std::vector<std::byte> encode(ElementType type, std::span<const double> values);

}  // namespace cohort::support
