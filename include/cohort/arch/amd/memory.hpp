// Loads and stores of LDS and global memory on AMD, access to kernel parameters, and the inline asm
// that steers the optimizer. Most have a second form for the emulator, which cannot run that asm
// and has to see each access in order to check it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/arch/target.hpp"
#include "cohort/core/math.hpp"

namespace cohort::detail {

template <class T, int N>
using Native = T __attribute__((ext_vector_type(N)));

template <class T>
using LdsPointer = T __attribute__((address_space(3)))*;

template <int bytes>
struct WordOf {
  using Type = Native<std::uint32_t, bytes / 4>;
};
template <>
struct WordOf<4> {
  using Type = std::uint32_t;
};
template <>
struct WordOf<2> {
  using Type = std::uint16_t;
};
template <>
struct WordOf<1> {
  using Type = std::uint8_t;
};

/// The type that moves a T in one instruction.
template <class T>
using Word = typename WordOf<sizeof(T)>::Type;

/// Keeps the optimizer from moving or merging memory accesses across this point.
COHORT_DEVICE void compiler_barrier() { asm volatile("" ::: "memory"); }

/// The size of global_zeros().
inline constexpr int zero_bytes = 2048;

#if defined(COHORT_EMULATOR)

static_assert(zero_bytes <= sizeof emulator::constant_zeros);
inline const void* global_zeros() { return emulator::constant_zeros; }
inline std::byte* shared_base() { return emulator::lds_base(); }
inline int lds_address(int offset) { return offset; }
inline void wait_dscnt() { emulator::wait_dscnt(); }
inline int pin_to_vgpr(int value) { return value; }
inline int opaque(int value) { return value; }

template <class T>
T from_here(T value) {
  return value;
}

template <class Kernel>
Kernel* kernel_handle(Kernel* kernel) {
  return kernel;
}

template <class T>
T uniform(T value) {
  return value;
}

template <class T>
const T& kernel_parameter(const T& declared) {
  return declared;  // NOLINT(bugprone-return-const-ref-from-parameter): never a temporary.
}

template <class T>
const T& reread(const T& parameter) {
  return parameter;  // NOLINT(bugprone-return-const-ref-from-parameter): never a temporary.
}

template <class T>
const T& reread_by_offset(const T& parameter) {
  return reread(parameter);
}

template <class T>
T shared_load(int offset) {
  T value;
  emulator::lds_read(&value, static_cast<std::uint32_t>(offset), sizeof(T));
  return value;
}

template <class T>
void shared_store(int offset, const T& value) {
  emulator::lds_write(static_cast<std::uint32_t>(offset), &value, sizeof(T));
}

template <class T>
T global_load(const T* address) {
  T value;
  emulator::global_read(static_cast<void*>(&value), static_cast<const void*>(address), sizeof(T));
  return value;
}

template <class T>
T uniform_load(const T* address) {
  return global_load(address);
}

template <class T>
void global_store(T* address, const T& value) {
  emulator::global_write(address, &value, sizeof(T));
}

#else

/// What hipLaunchKernel takes. The emulator needs the kernel's type in order to call it.
template <class Kernel>
const void* kernel_handle(Kernel* kernel) {
  return reinterpret_cast<const void*>(kernel);
}

COHORT_DEVICE std::byte* shared_base() {
  extern __shared__ __attribute__((aligned(16))) std::byte cohort_shared[];
  return cohort_shared;
}

COHORT_DEVICE const void* global_zeros() {
  alignas(16) static constexpr std::byte zeros[zero_bytes]{};
  return zeros;
}

COHORT_DEVICE int lds_address(int offset) {
  return static_cast<int>((std::uintptr_t)(LdsPointer<std::byte>)shared_base()) + offset;
}

COHORT_DEVICE void wait_dscnt() { asm volatile("s_wait_dscnt 0" ::: "memory"); }

/// Hides a value from the optimizer, which then keeps it whole in a vector register.
COHORT_DEVICE int pin_to_vgpr(int value) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm("" : "+v"(value));
#endif
  return value;
}

/// The same value, but nothing made from it moves before this point. At -O0, here and in reread,
/// clang cannot meet a scalar constraint and has no need of one.
COHORT_DEVICE int opaque(int value) {
  int zero = 0;
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
  asm volatile("" : "+s"(zero));
#endif
  return value + zero;
}

/// As opaque, for a value in vector registers. Nothing waits for its load before this point, and
/// the optimizer neither puts off the arithmetic behind it nor pairs that with other arithmetic.
template <class T>
COHORT_DEVICE T from_here(T value) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

/// Moves what all lanes share to scalar registers. Clang works out some 64-bit products in vector
/// ones, and would then loop over the lanes for each buffer access that depends on them.
template <class T>
COHORT_DEVICE T uniform(T value) {
  auto words = bit_cast<Native<int, sizeof(T) / 4>>(value);
  COHORT_UNROLL
  for (unsigned i = 0; i < sizeof(T) / 4; ++i) words[i] = __builtin_amdgcn_readfirstlane(words[i]);
  return bit_cast<T>(words);
}

template <class T>
using ConstantPointer = const T __attribute__((address_space(4)))*;

/// A kernel's only parameter, in the kernarg segment, so that taking its address copies nothing.
template <class T>
COHORT_DEVICE const T& kernel_parameter(const T& /*declared*/) {
  return *(const T*)(ConstantPointer<T>)__builtin_amdgcn_kernarg_segment_ptr();
}

/// Part of kernel_parameter(), to be loaded again from here on. Otherwise every field that is used
/// between tiles would hold a scalar register through the main loop.
template <class T>
COHORT_DEVICE const T& reread(const T& parameter) {
  auto address = (ConstantPointer<T>)&parameter;
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
  asm volatile("" : "+s"(address));
#endif
  return *(const T*)address;
}

/// The same for a part that was not itself reread. All such parts share one address register.
template <class T>
COHORT_DEVICE const T& reread_by_offset(const T& parameter) {
  const auto* first =
      (const std::byte*)(ConstantPointer<std::byte>)__builtin_amdgcn_kernarg_segment_ptr();
  const auto offset = reinterpret_cast<const std::byte*>(&parameter) - first;
  return *reinterpret_cast<const T*>(&reread(*first) + offset);
}

// Naming the address space gives global instructions; flat ones would also occupy the LDS counter.
template <class T>
using GlobalPointer = T __attribute__((address_space(1), may_alias))*;

// Before an LDS read that has no alias scope, clang waits for every direct load in flight, which
// would empty the pipeline. Passing through a restrict parameter gives the read a scope.
template <class T>
COHORT_DEVICE T read_in_own_scope(const T* __restrict__ address) {
  return *address;
}

template <class T>
COHORT_DEVICE T shared_load(int offset) {
  return bit_cast<T>(read_in_own_scope(reinterpret_cast<const Word<T>*>(shared_base() + offset)));
}

template <class T>
COHORT_DEVICE void shared_store(int offset, const T& value) {
  *reinterpret_cast<Word<T>*>(shared_base() + offset) = bit_cast<Word<T>>(value);
}

template <class T>
COHORT_DEVICE T global_load(const T* address) {
  const Word<T> word = *(GlobalPointer<const Word<T>>)address;
  return bit_cast<T>(word);
}

/// A scalar load, of memory that this kernel never writes, from an address that all lanes share.
template <class T>
COHORT_DEVICE T uniform_load(const T* address) {
  const Word<T> word = *(ConstantPointer<Word<T>>)address;
  return bit_cast<T>(word);
}

template <class T>
COHORT_DEVICE void global_store(T* address, const T& value) {
  *(GlobalPointer<Word<T>>)address = bit_cast<Word<T>>(value);
}

#endif

template <class T>
COHORT_DEVICE LdsPointer<T> lds_pointer(int offset) {
  return (LdsPointer<T>)(shared_base() + offset);
}

}  // namespace cohort::detail
