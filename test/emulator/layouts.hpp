// Checks a matrix builtin against a table of where each lane's elements belong.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <random>
#include <vector>

#include "harness.hpp"

namespace cohort::emulator::test {

// (row, column) is (m, k) in A, (k, n) in B, (m, n) in D, and (m, j) and (j, n) in their scales.
struct Place {
  int lane, element, row, column, block = 0;
};
using Layout = std::vector<Place>;

struct Layouts {
  Layout a, b, d, a_scales = {}, b_scales = {};
};

struct Number {
  int bits;
  int fraction_bits = 0;  // 0 for an integer.
  int bias = 0;
};
constexpr Number f32{32, 23, 127}, f16{16, 10, 15}, bf16{16, 7, 127}, i8{8}, i32{32};
constexpr Number fp8{8, 3, gfx942 ? 8 : 7}, bf8{8, 2, gfx942 ? 16 : 15};
constexpr Number fp6{6, 3, 1}, bf6{6, 2, 3}, fp4{4, 1, 1};

// Becomes whatever type a builtin asks for.
struct Register {
  std::array<std::uint8_t, 64> bytes{};

  template <class T>
  operator T() const {
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  void put(int element, int bits, std::uint32_t code) {
    for (int bit = 0, at = element * bits; bit < bits; ++bit, ++at)
      bytes[at / 8] |= (code >> bit & 1) << at % 8;
  }
};

struct Lane {
  Register a, b, c, a_scale, b_scale, d;

  template <class T>
  void set(const T& result) {
    std::memcpy(d.bytes.data(), &result, sizeof result);
  }
};
using Instruction = void (*)(Lane&);
using Matrix = std::map<std::array<int, 3>, double>;  // By block, row and column.

// Values that every format holds, and whose sums are exact.
inline Matrix fill(std::vector<Lane>& lanes, Register Lane::* which, const Layout& layout,
                   Number number, std::minstd_rand& random) {
  Matrix matrix;
  for (const Place& place : layout) {
    const unsigned sign = random() % 2;
    const unsigned exponent = random() % 3;
    const unsigned half = random() % 2;
    double value = static_cast<int>(random() % 256) - 128;
    std::uint32_t code = static_cast<int>(value);
    if (number.fraction_bits != 0) {
      value = (sign != 0 ? -1 : 1) * (1 + half / 2.0) * (1 << exponent);
      code = sign << (number.bits - 1) | (exponent + number.bias) << number.fraction_bits |
             half << (number.fraction_bits - 1);
    }
    (lanes[place.lane].*which).put(place.element, number.bits, code);
    matrix[{place.block, place.row, place.column}] = value;
  }
  return matrix;
}

inline Matrix fill_scales(std::vector<Lane>& lanes, Register Lane::* which, const Layout& layout,
                          std::minstd_rand& random) {
  Matrix matrix;
  for (const Place& place : layout) {
    const int exponent = static_cast<int>(random() % 5) - 2;
    (lanes[place.lane].*which).put(place.element, 8, 127 + exponent);
    matrix[{0, place.row, place.column}] = std::ldexp(1, exponent);
  }
  return matrix;
}

// How many elements of D differ from A x B + C.
inline int mismatches(const Layouts& layouts, Number a_number, Number b_number,
                      Instruction instruction) {
  std::minstd_rand random(7);
  std::vector<Lane> lanes(warpSize);
  const bool integer = a_number.fraction_bits == 0;
  const Matrix a = fill(lanes, &Lane::a, layouts.a, a_number, random);
  const Matrix b = fill(lanes, &Lane::b, layouts.b, b_number, random);
  const Matrix c = fill(lanes, &Lane::c, layouts.d, integer ? i32 : f32, random);
  const Matrix a_scales = fill_scales(lanes, &Lane::a_scale, layouts.a_scales, random);
  const Matrix b_scales = fill_scales(lanes, &Lane::b_scale, layouts.b_scales, random);
  run(1, 0, [&](int lane) { instruction(lanes[lane]); });

  EXPECT_GE(c.size(), 256U);
  const int depth = a.rbegin()->first[2] + 1;
  const int scale_depth = a_scales.empty() ? 0 : depth / (a_scales.rbegin()->first[2] + 1);
  return std::count_if(layouts.d.begin(), layouts.d.end(), [&](const Place& place) {
    const auto [lane, element, m, n, block] = place;
    double sum = c.at({block, m, n});
    for (int k = 0; k < depth; ++k) {
      const double scale = scale_depth == 0 ? 1
                                            : a_scales.at({0, m, k / scale_depth}) *
                                                  b_scales.at({0, k / scale_depth, n});
      sum += scale * a.at({block, m, k}) * b.at({block, k, n});
    }
    const int bits = static_cast<std::array<int, 16>>(lanes[lane].d)[element];
    return sum != (integer ? static_cast<double>(bits) : __builtin_bit_cast(float, bits));
  });
}

}  // namespace cohort::emulator::test
