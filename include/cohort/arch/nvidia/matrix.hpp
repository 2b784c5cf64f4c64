// wgmma: a warpgroup multiplies 64 rows of A by `n` rows of B, 32 bytes deep, from shared memory.
//
// Thread t's accumulator 4 j + 2 h + e is at row 16 (t / 32) + 8 h + t % 32 / 4,
// column 8 j + 2 (t % 4) + e.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/nvidia/memory.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/small_float.hpp"

namespace cohort::detail {

/// Describes 128-byte lines under the 128-byte swizzle, which follows their addresses. A run of
/// eight lines starts `run_pitch` after the last. A transposed operand continues after 64 rows in
/// the next panel.
COHORT_DEVICE std::uint64_t matrix_descriptor(int offset, int panel_pitch = 64, int run_pitch = 8) {
  const auto panel_stride = static_cast<std::uint32_t>(panel_pitch * (128 / 16)) << 16U;
  const std::uint64_t run_stride_and_swizzle =
      static_cast<std::uint32_t>(run_pitch * (128 / 16)) | (1U << 30U);
  // In a cluster, the upper bits of an address name the block.
  const std::uint32_t address = shared_address(offset) & 0x3ffffU;
  return (run_stride_and_swizzle << 32U) | (panel_stride + (address >> 4U));
}

/// The descriptor of the operand that starts `bytes` later.
COHORT_DEVICE std::uint64_t advance_descriptor(std::uint64_t descriptor, int bytes) {
  const auto low = static_cast<std::uint32_t>(descriptor) + static_cast<std::uint32_t>(bytes / 16);
  return (descriptor & 0xffffffff00000000U) | low;
}

COHORT_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

COHORT_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int pending>
COHORT_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// Keeps the compiler from moving uses of the accumulators across this point.
template <int count>
COHORT_DEVICE void fence_accumulators(float (&acc)[count]) {
  COHORT_UNROLL
  for (float& sum : acc) asm volatile("" : "+f"(sum)::"memory");
}

template <int count>
COHORT_DEVICE void fence_accumulators(std::uint32_t (&acc)[count]) {
  COHORT_UNROLL
  for (std::uint32_t& sum : acc) asm volatile("" : "+r"(sum)::"memory");
}

// clang-format off
#define COHORT_DETAIL_NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define COHORT_DETAIL_NAMES_64 COHORT_DETAIL_NAMES_16 ",%8,%9,%10,%11,%12,%13,%14,%15,"  \
  "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define COHORT_DETAIL_NAMES_96 COHORT_DETAIL_NAMES_64 \
  ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define COHORT_DETAIL_NAMES_128 COHORT_DETAIL_NAMES_96 \
  ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define COHORT_DETAIL_NAMES_160 COHORT_DETAIL_NAMES_128 \
  ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define COHORT_DETAIL_NAMES_192 COHORT_DETAIL_NAMES_160 \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define COHORT_DETAIL_NAMES_256 COHORT_DETAIL_NAMES_192 \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,"  \
  "%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define COHORT_DETAIL_FOUR(c, i) c(d[i]), c(d[(i) + 1]), c(d[(i) + 2]), c(d[(i) + 3])
#define COHORT_DETAIL_SIXTEEN(c, i) COHORT_DETAIL_FOUR(c, i), COHORT_DETAIL_FOUR(c, (i) + 4), \
  COHORT_DETAIL_FOUR(c, (i) + 8), COHORT_DETAIL_FOUR(c, (i) + 12)
#define COHORT_DETAIL_ACCUMULATORS_16(c) COHORT_DETAIL_FOUR(c, 0), COHORT_DETAIL_FOUR(c, 4)
#define COHORT_DETAIL_ACCUMULATORS_64(c) COHORT_DETAIL_SIXTEEN(c, 0), COHORT_DETAIL_SIXTEEN(c, 16)
#define COHORT_DETAIL_ACCUMULATORS_96(c) COHORT_DETAIL_ACCUMULATORS_64(c), COHORT_DETAIL_SIXTEEN(c, 32)
#define COHORT_DETAIL_ACCUMULATORS_128(c) COHORT_DETAIL_ACCUMULATORS_96(c), COHORT_DETAIL_SIXTEEN(c, 48)
#define COHORT_DETAIL_ACCUMULATORS_160(c) COHORT_DETAIL_ACCUMULATORS_128(c), COHORT_DETAIL_SIXTEEN(c, 64)
#define COHORT_DETAIL_ACCUMULATORS_192(c) COHORT_DETAIL_ACCUMULATORS_160(c), COHORT_DETAIL_SIXTEEN(c, 80)
#define COHORT_DETAIL_ACCUMULATORS_256(c) \
  COHORT_DETAIL_ACCUMULATORS_192(c), COHORT_DETAIL_SIXTEEN(c, 96), COHORT_DETAIL_SIXTEEN(c, 112)
#define COHORT_DETAIL_WGMMA(width, type, tail)                                                     \
  if constexpr (n == (width) && std::is_same_v<T, type>) {                                         \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." #type "." #type             \
                 " {" COHORT_DETAIL_NAMES_##width "}, " tail ";"                                   \
                 : COHORT_DETAIL_ACCUMULATORS_##width("+f")                                                \
                 : "l"(a), "l"(b), "n"(int{a_transposed}), "n"(int{b_transposed}));                \
  }
#define COHORT_DETAIL_WIDTH(width, tail) \
  COHORT_DETAIL_WGMMA(width, f16, tail) COHORT_DETAIL_WGMMA(width, bf16, tail)
#define COHORT_DETAIL_REGISTERS_OF(width, type, tail)                                              \
  if constexpr (n == (width) && std::is_same_v<T, type>) {                                         \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." #type "." #type             \
                 " {" COHORT_DETAIL_NAMES_##width "}, " tail ", 1, 1, 1, 0;"                       \
                 : COHORT_DETAIL_ACCUMULATORS_##width("+f")                                        \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));                            \
  }
#define COHORT_DETAIL_REGISTERS(width, tail) \
  COHORT_DETAIL_REGISTERS_OF(width, f16, tail) COHORT_DETAIL_REGISTERS_OF(width, bf16, tail)
#define COHORT_DETAIL_TF32(width, operands, flag)                                                  \
  if constexpr (n == (width)) {                                                                    \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, " flag ", 0;"                               \
                 "wgmma.mma_async.sync.aligned.m64n" #width "k8.f32.tf32.tf32"                     \
                 " {" COHORT_DETAIL_NAMES_##width "}, " operands ", adds, 1, 1; }"                 \
                 : COHORT_DETAIL_ACCUMULATORS_##width("+f")                                        \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int{adds}));            \
  }
#define COHORT_DETAIL_BYTES_OF(width, tail, types, signs)                                          \
  if constexpr (n == (width)) {                                                                    \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k32." types                           \
                 " {" COHORT_DETAIL_NAMES_##width "}, " tail signs ";"                             \
                 : COHORT_DETAIL_ACCUMULATORS_##width("+r") : "l"(a), "l"(b), "n"(int{adds}));             \
  }
#define COHORT_DETAIL_BYTES(TypeA, TypeB, types, signs)                                            \
  if constexpr (std::is_same_v<A, TypeA> && std::is_same_v<B, TypeB>) {                            \
    COHORT_DETAIL_BYTES_OF(64, "%32, %33, %34", types, signs)                                      \
    COHORT_DETAIL_BYTES_OF(128, "%64, %65, %66", types, signs)                                     \
  }
// clang-format on

/// Starts d += A x B. `d` must not be touched before wgmma_commit and wgmma_wait.
template <class T, int n, bool a_transposed, bool b_transposed>
COHORT_DEVICE void wgmma(float (&d)[n / 2], std::uint64_t a, std::uint64_t b) {
  static_assert((n % 32 == 0 && n >= 64 && n <= 192) || n == 256,
                "on sm_90 a warpgroup takes 64, 96, 128, 160, 192 or 256 columns");
  COHORT_DETAIL_WIDTH(64, "%32, %33, 1, 1, 1, %34, %35")
  COHORT_DETAIL_WIDTH(96, "%48, %49, 1, 1, 1, %50, %51")
  COHORT_DETAIL_WIDTH(128, "%64, %65, 1, 1, 1, %66, %67")
  COHORT_DETAIL_WIDTH(160, "%80, %81, 1, 1, 1, %82, %83")
  COHORT_DETAIL_WIDTH(192, "%96, %97, 1, 1, 1, %98, %99")
  COHORT_DETAIL_WIDTH(256, "%128, %129, 1, 1, 1, %130, %131")
}

/// The same with A in registers, and a K-major B. Thread t's a[2 i + h] is a pair at row
/// 16 (t / 32) + 8 h + t % 32 / 4, depth 8 i + 2 (t % 4).
template <class T, int n>
COHORT_DEVICE void wgmma_from_registers(float (&d)[n / 2], const std::uint32_t (&a)[4],
                                        std::uint64_t b) {
  static_assert(n == 16 || n == 64 || n == 128);
  COHORT_DETAIL_REGISTERS(16, "{%8, %9, %10, %11}, %12")
  COHORT_DETAIL_REGISTERS(64, "{%32, %33, %34, %35}, %36")
  COHORT_DETAIL_REGISTERS(128, "{%64, %65, %66, %67}, %68")
}

/// Starts d = A x B, or with `adds` d += A x B, in TF32: floats whose low 13 bits are ignored. B is
/// K-major. Thread t's a[2 i + h] is at row 16 (t / 32) + 8 h + t % 32 / 4, depth 4 i + t % 4.
template <int n>
COHORT_DEVICE void wgmma_tf32(float (&d)[n / 2], const std::uint32_t (&a)[4], std::uint64_t b,
                              bool adds) {
  static_assert(n == 64 || n == 128);
  COHORT_DETAIL_TF32(64, "{%32, %33, %34, %35}, %36", "%37")
  COHORT_DETAIL_TF32(128, "{%64, %65, %66, %67}, %68", "%69")
}

/// Starts d = A x B, or with `adds` d += A x B, for K-major bytes. d holds floats, or ints for
/// int8.
template <class A, class B, int n, bool adds>
COHORT_DEVICE void wgmma_8bit(std::uint32_t (&d)[n / 2], std::uint64_t a, std::uint64_t b) {
  static_assert(n == 64 || n == 128);
  static_assert(!is_fnuz(CodeFormatOf<A>::value) && !is_fnuz(CodeFormatOf<B>::value),
                "sm_90 has no FNUZ formats");
  COHORT_DETAIL_BYTES(fp8_e4m3, fp8_e4m3, "f32.e4m3.e4m3", ", 1, 1")
  COHORT_DETAIL_BYTES(fp8_e4m3, fp8_e5m2, "f32.e4m3.e5m2", ", 1, 1")
  COHORT_DETAIL_BYTES(fp8_e5m2, fp8_e4m3, "f32.e5m2.e4m3", ", 1, 1")
  COHORT_DETAIL_BYTES(fp8_e5m2, fp8_e5m2, "f32.e5m2.e5m2", ", 1, 1")
  COHORT_DETAIL_BYTES(std::int8_t, std::int8_t, "s32.s8.s8", "")
}

#undef COHORT_DETAIL_TF32
#undef COHORT_DETAIL_BYTES
#undef COHORT_DETAIL_BYTES_OF
#undef COHORT_DETAIL_REGISTERS
#undef COHORT_DETAIL_REGISTERS_OF
#undef COHORT_DETAIL_NAMES_16
#undef COHORT_DETAIL_NAMES_64
#undef COHORT_DETAIL_NAMES_96
#undef COHORT_DETAIL_NAMES_128
#undef COHORT_DETAIL_NAMES_160
#undef COHORT_DETAIL_NAMES_192
#undef COHORT_DETAIL_NAMES_256
#undef COHORT_DETAIL_FOUR
#undef COHORT_DETAIL_SIXTEEN
#undef COHORT_DETAIL_ACCUMULATORS_16
#undef COHORT_DETAIL_ACCUMULATORS_64
#undef COHORT_DETAIL_ACCUMULATORS_96
#undef COHORT_DETAIL_ACCUMULATORS_128
#undef COHORT_DETAIL_ACCUMULATORS_160
#undef COHORT_DETAIL_ACCUMULATORS_192
#undef COHORT_DETAIL_ACCUMULATORS_256
#undef COHORT_DETAIL_WGMMA
#undef COHORT_DETAIL_WIDTH

}  // namespace cohort::detail
