#pragma once

#include <cstdint>

#include "cohort/core/macros.hpp"

namespace cohort::detail {

/// N values that move as one access, or stay in adjacent registers.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T values[N];

  COHORT_HOST_DEVICE constexpr T& operator[](int i) { return values[i]; }
  COHORT_HOST_DEVICE constexpr const T& operator[](int i) const { return values[i]; }
};

/// The widest access that every target has.
inline constexpr int chunk_bytes = 16;
using Chunk = Vector<std::uint32_t, 4>;

template <class T>
inline constexpr int chunk_elements = chunk_bytes / static_cast<int>(sizeof(T));

}  // namespace cohort::detail
