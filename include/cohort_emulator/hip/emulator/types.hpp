// Operand types of the builtins.
#pragma once

#include <cstddef>
#include <cstdint>

// Register-sized vectors cross only inline functions, so their calling convention does not matter.
#pragma clang diagnostic ignored "-Wpsabi"

namespace cohort::emulator::detail {

template <class T, int count>
using Vec = T __attribute__((ext_vector_type(count)));

using LdsPointer = const __attribute__((address_space(3))) void*;
using GlobalPointer = const __attribute__((address_space(1))) void*;

// Only a C-style cast leaves an address space.
inline void* generic(LdsPointer pointer) { return (void*)pointer; }
inline void* generic(GlobalPointer pointer) { return (void*)pointer; }

// Sets of targets, one bit for each value of Target.
constexpr unsigned on_gfx942 = 1;
constexpr unsigned on_gfx950 = 2;
constexpr unsigned on_gfx1250 = 4;
constexpr unsigned on_cdna = on_gfx942 | on_gfx950;
constexpr unsigned on_all = on_cdna | on_gfx1250;

// Ends the process unless the emulated target is in the set.
void require_target(unsigned targets, const char* instruction);

enum class Format : std::uint8_t {
  f32,
  xf32,
  f16,
  bf16,
  fp8,
  bf8,  // FNUZ on gfx942, OCP elsewhere.
  fp6,
  bf6,
  fp4,
  i8,
  u8,
  i32
};

}  // namespace cohort::emulator::detail

// A builtin that involves the whole wave takes its caller's line, to tell divergent calls apart.
#define COHORT_EMULATOR_LINE int line = __builtin_LINE()

// Vec in a form that can be a macro's argument.
#define COHORT_EMULATOR_VEC(T, count) decltype(cohort::emulator::detail::Vec<T, count>{})
