// Which AMD target this compiler pass can serve. It defines at most one of COHORT_DETAIL_GFX942,
// COHORT_DETAIL_GFX950 and COHORT_DETAIL_GFX1250. With none, the pass makes no kernels, and a
// launch on its device returns a Status. CMake's probe reads this file too, so it includes nothing.
#pragma once

/// The AMD targets to compile kernels for, as a sum: gfx942 1, gfx950 2, gfx1250 4.
#ifndef COHORT_TARGETS
#define COHORT_TARGETS 7
#endif

/// Whether the compiler has two fixes for gfx1250 that no macro or builtin shows: it selects the
/// right bank of registers, and starts a kernel with the sequence that the hardware needs. Releases
/// have them from 23.1. For any other compiler, CMake finds out from its code.
#ifndef COHORT_COMPILER_SUITS_GFX1250
#define COHORT_COMPILER_SUITS_GFX1250 (__clang_major__ * 100 + __clang_minor__ >= 2301)
#endif

#define COHORT_DETAIL_GFX942_NEEDS "--offload-arch=gfx942"
#define COHORT_DETAIL_GFX950_NEEDS \
  "--offload-arch=gfx950 and clang 21 or later, or a compiler with its gfx950 builtins"
#define COHORT_DETAIL_GFX1250_NEEDS                                                            \
  "--offload-arch=gfx1250 and clang 23.1 or later; for a compiler with that release's fixes, " \
  "define COHORT_COMPILER_SUITS_GFX1250=1"

#if defined(COHORT_EMULATOR)
#define COHORT_DETAIL_HAS(builtin) 1
#else
#define COHORT_DETAIL_HAS(builtin) __has_builtin(__builtin_amdgcn_##builtin)
#endif

// Unlike #warning, these messages stay warnings under -Werror, so the other targets are built.
#if defined(__gfx942__)
#if COHORT_DETAIL_HAS(make_buffer_rsrc) && COHORT_DETAIL_HAS(raw_buffer_load_b128)
#define COHORT_DETAIL_GFX942 1
#else
#error "cohort needs clang 19 or later, as in ROCm 6.4"
#endif

#elif defined(__gfx950__)
#if COHORT_DETAIL_HAS(raw_ptr_buffer_load_lds) && COHORT_DETAIL_HAS(ds_read_tr16_b64_v4i16) && \
    COHORT_DETAIL_HAS(mfma_scale_f32_16x16x128_f8f6f4) &&                                      \
    COHORT_DETAIL_HAS(cvt_scalef32_pk_fp4_bf16)
#define COHORT_DETAIL_GFX950 1
#elif COHORT_TARGETS & 2
#pragma message("cohort leaves out gfx950, which needs " COHORT_DETAIL_GFX950_NEEDS)
#endif

#elif defined(__gfx1250__) || defined(__gfx1250_strict__)
#if defined(COHORT_EMULATOR) ||                                                \
    (COHORT_COMPILER_SUITS_GFX1250 && COHORT_DETAIL_HAS(tensor_load_to_lds) && \
     COHORT_DETAIL_HAS(wmma_scale_f32_16x16x128_f8f6f4) &&                     \
     COHORT_DETAIL_HAS(cvt_scalef32_pk8_fp4_bf16))
#define COHORT_DETAIL_GFX1250 1
#elif COHORT_TARGETS & 4
#pragma message("cohort leaves out gfx1250, which needs " COHORT_DETAIL_GFX1250_NEEDS)
#endif

#elif defined(__gfx9_4_generic__) || defined(__gfx12_5_generic__)
#pragma message( \
    "cohort leaves out generic targets: it needs --offload-arch=gfx942, gfx950 or gfx1250")
#endif
