// The emulator's tests call builtins directly. Its device memory is the host's, so a kernel here is
// a lambda, and it hands results back through what it captures.
#pragma once

#include <gtest/gtest.h>
#include <hip/hip_runtime.h>

#include <cstdint>

namespace cohort::emulator::test {

constexpr bool gfx942 = target == Target::gfx942;
constexpr bool gfx950 = target == Target::gfx950;
constexpr bool gfx1250 = target == Target::gfx1250;

template <class T, int count>
using Vec = T __attribute__((ext_vector_type(count)));

template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t count) {
    EXPECT_EQ(hipMalloc(&data_, count * sizeof(T)), hipSuccess);
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { EXPECT_EQ(hipFree(data_), hipSuccess); }

  T* data() const { return data_; }
  T& operator[](std::ptrdiff_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
};

// Holds 1, 2, 3, ...: neither zero fill nor poison looks like data.
struct Counting : Buffer<int> {
  explicit Counting(int count) : Buffer(count) {
    for (int index = 0; index < count; ++index) (*this)[index] = index + 1;
  }
};

constexpr int poison = -1;

template <class Body>
__global__ void lambda_kernel(Body body) {
  body(static_cast<int>(threadIdx.x));
}

template <class Body>
void run(int waves, int lds_bytes, Body body, int blocks = 1) {
  hipLaunchKernelGGL(lambda_kernel<Body>, blocks, waves * warpSize, lds_bytes, nullptr, body);
  ASSERT_EQ(hipGetLastError(), hipSuccess);
}

template <class T = int>
T lds_get(int offset) {
  T value;
  lds_read(&value, offset, sizeof value);
  return value;
}

template <class T>
void lds_put(int offset, T value) {
  lds_write(offset, &value, sizeof value);
}

// Goes round the checks, to see what a kernel with plain pointers would.
inline int lds_peek(int offset) { return *reinterpret_cast<volatile int*>(lds_base() + offset); }

inline auto* lds_at(int offset) {
  return (__attribute__((address_space(3))) void*)(lds_base() + offset);
}

inline auto* global_at(const void* pointer) {
  return (__attribute__((address_space(1))) void*)pointer;
}

inline __amdgpu_buffer_rsrc_t descriptor(void* base, std::int64_t records) {
  return __builtin_amdgcn_make_buffer_rsrc(base, 0, records, 0x20000);
}

inline void wait_for_lds() {
  if constexpr (gfx1250) {
    wait_dscnt();
  } else {
    __builtin_amdgcn_s_waitcnt(0xc07f);
  }
}

inline void barrier() {
  wait_for_lds();
  __builtin_amdgcn_s_barrier();
}

}  // namespace cohort::emulator::test
