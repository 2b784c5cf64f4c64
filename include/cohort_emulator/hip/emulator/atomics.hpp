// Atomics on global memory and LDS.
#pragma once

#include <hip/emulator/launch.hpp>
#include <hip/emulator/memory.hpp>

#ifndef __HIP_MEMORY_SCOPE_AGENT
#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#endif

namespace cohort::emulator::detail {

void check_atomic(const void* address, int bytes);

// Null for a lane out of range.
void* buffer_atomic_address(__amdgpu_buffer_rsrc_t buffer, int voffset, int soffset);

// Truly atomic, because kernels of several host threads may share a counter.
template <class T, class Update>
T atomic_update(T* address, Update update) {
  check_atomic(address, sizeof(T));
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  T next = update(old);
  while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
    next = update(old);
  return old;
}

float atomic_add(void* address, float value);
Vec<_Float16, 2> atomic_add(void* address, Vec<_Float16, 2> value);
Vec<short, 2> atomic_add(void* address, Vec<short, 2> bf16_pair);

}  // namespace cohort::emulator::detail

#define COHORT_EMULATOR_ATOMIC(name, result)                                      \
  template <class T>                                                              \
  T name(T* address, typename cohort::emulator::detail::Exactly<T>::Type value) { \
    return cohort::emulator::detail::atomic_update(                               \
        address, [=]([[maybe_unused]] T old) -> T { return result; });            \
  }
COHORT_EMULATOR_ATOMIC(atomicAdd, old + value)
COHORT_EMULATOR_ATOMIC(atomicSub, old - value)
COHORT_EMULATOR_ATOMIC(atomicExch, value)
COHORT_EMULATOR_ATOMIC(atomicMin, value < old ? value : old)
COHORT_EMULATOR_ATOMIC(atomicMax, old < value ? value : old)
COHORT_EMULATOR_ATOMIC(atomicAnd, (old & value))
COHORT_EMULATOR_ATOMIC(atomicOr, old | value)
COHORT_EMULATOR_ATOMIC(atomicXor, old ^ value)
COHORT_EMULATOR_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
#undef COHORT_EMULATOR_ATOMIC

template <class T>
T atomicCAS(T* address, typename cohort::emulator::detail::Exactly<T>::Type expected,
            typename cohort::emulator::detail::Exactly<T>::Type value) {
  return cohort::emulator::detail::atomic_update(
      address, [=](T old) { return old == expected ? value : old; });
}

#define COHORT_EMULATOR_ATOMIC_ADD(type, ...)                                                      \
  inline auto __builtin_amdgcn_global_atomic_fadd_##type(                                          \
      cohort::emulator::detail::GlobalPointer address, __VA_ARGS__ value) {                        \
    return cohort::emulator::detail::atomic_add(cohort::emulator::detail::generic(address),        \
                                                value);                                            \
  }                                                                                                \
  inline auto __builtin_amdgcn_ds_atomic_fadd_##type(cohort::emulator::detail::LdsPointer address, \
                                                     __VA_ARGS__ value) {                          \
    return cohort::emulator::detail::atomic_add(cohort::emulator::detail::generic(address),        \
                                                value);                                            \
  }
COHORT_EMULATOR_ATOMIC_ADD(f32, float)
COHORT_EMULATOR_ATOMIC_ADD(v2f16, cohort::emulator::detail::Vec<_Float16, 2>)
COHORT_EMULATOR_ATOMIC_ADD(v2bf16, cohort::emulator::detail::Vec<short, 2>)
#undef COHORT_EMULATOR_ATOMIC_ADD

#define COHORT_EMULATOR_BUFFER_ADD(type, ...)                                                      \
  inline auto __builtin_amdgcn_raw_ptr_buffer_atomic_fadd_##type(                                  \
      __VA_ARGS__ value, __amdgpu_buffer_rsrc_t buffer, int voffset, int soffset, int /*cache*/) { \
    void* address = cohort::emulator::detail::buffer_atomic_address(buffer, voffset, soffset);     \
    return address ? cohort::emulator::detail::atomic_add(address, value) : __VA_ARGS__{};         \
  }
COHORT_EMULATOR_BUFFER_ADD(f32, float)
COHORT_EMULATOR_BUFFER_ADD(v2f16, cohort::emulator::detail::Vec<_Float16, 2>)
#undef COHORT_EMULATOR_BUFFER_ADD
