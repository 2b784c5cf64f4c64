// Operands of small integers, which every type holds and every order of addition sums exactly.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "cohort/blocks.hpp"
#include "quant/reference.hpp"
#include "support/device_buffer.hpp"
#include "support/random.hpp"

namespace cohort::test {

/// The one that this build runs on; an AMD build with several is tested for its first.
inline constexpr Target this_target = [] {
  for (const Target each : {Target::gfx942, Target::gfx950, Target::gfx1250}) {
    if (detail::is_enabled(each)) return each;
  }
  return Target::sm_90;
}();

using Fp8 = std::conditional_t<this_target == Target::gfx942, fp8_e4m3_fnuz, fp8_e4m3>;

template <class T>
T element_of(double value) {
  T element;
  if constexpr (sizeof(T) == 1) {
    constexpr auto type =
        std::is_same_v<T, fp8_e4m3> ? quant::CodeType::fp8 : quant::CodeType::fp8_fnuz;
    element.bits = static_cast<std::uint8_t>(quant::reference::nearest_code(type, value));
  } else {
    support::store(support::element_type_of<T>, value, reinterpret_cast<std::byte*>(&element));
  }
  return element;
}

/// Matrices with NaN in the `gap` after each line.
template <class T, Major major>
struct Operand {
  Operand(int matrices, int rows, int depth, int gap, std::uint64_t seed) {
    const int lines = major == Major::k ? rows : depth;
    const int stride = (major == Major::k ? depth : rows) + gap;
    stack = {nullptr, rows, depth, matrices, stride};
    support::Random random(seed);
    std::vector<T> elements(matrices * lines * stride, element_of<T>(NAN));
    for (int i = 0; i < matrices * rows * depth; ++i) {
      const int row = i / depth % rows;
      const int line = (i / depth / rows * lines) + (major == Major::k ? row : i % depth);
      values.push_back(static_cast<double>(random.between(-3, 3)));
      elements[(line * stride) + (major == Major::k ? i % depth : row)] =
          element_of<T>(values.back());
    }
    buffer = support::DeviceBuffer(elements, {.guarded = false});
    stack.data = buffer.data<T>();
  }

  [[nodiscard]] double at(int matrix, int row, int k) const {
    return values[(((matrix * stack.rows) + row) * stack.depth) + k];
  }

  std::vector<double> values;
  support::DeviceBuffer buffer;
  MatrixStack<T, major> stack;
};

}  // namespace cohort::test
