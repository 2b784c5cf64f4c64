// As much of HIP's bfloat16 type as rocPRIM needs.
#pragma once

struct hip_bfloat16 {
  unsigned short data;

  hip_bfloat16() = default;
  explicit hip_bfloat16(float value)
      : data(__builtin_bit_cast(unsigned short, static_cast<__bf16>(value))) {}
  operator float() const { return __builtin_bit_cast(float, unsigned{data} << 16); }
};
