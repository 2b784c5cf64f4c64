// As much of HIP's half type as rocPRIM needs.
#pragma once

struct __half {
  _Float16 data;

  __half() = default;
  constexpr __half(float value) : data(static_cast<_Float16>(value)) {}
  constexpr operator float() const { return data; }
};
using half = __half;

inline float __half2float(__half value) { return value; }
inline __half __float2half(float value) { return value; }
