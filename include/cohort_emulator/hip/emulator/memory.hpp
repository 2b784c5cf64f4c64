// Checked access to LDS and global memory, and the builtins that move data.
#pragma once

#include <hip/emulator/types.hpp>

struct __amdgpu_buffer_rsrc_t {
  std::byte* base;
  std::uint64_t records;
};

namespace cohort::emulator {

// Stands for a kernel's constant of zeros: the one thing outside allocations that it may read.
// The counters leave it out, as they do other zero fill.
alignas(16) inline constexpr std::byte constant_zeros[2048]{};

// This block's dynamic LDS.
std::byte* lds_base();

// Each call is one access of the lane, checked for bounds, natural alignment and, in LDS, races.
void lds_read(void* to, std::uint32_t offset, int bytes);
void lds_write(std::uint32_t offset, const void* from, int bytes);
void global_read(void* to, const void* address, int bytes);
void global_write(void* address, const void* from, int bytes);

namespace detail {

void buffer_load(void* to, __amdgpu_buffer_rsrc_t buffer, int voffset, int soffset, int bytes);
void buffer_store(const void* from, __amdgpu_buffer_rsrc_t buffer, int voffset, int soffset,
                  int bytes);
void async_load(const void* global, const void* lds, int offset, int bytes);
void async_store(void* global, const void* lds, int offset, int bytes);

struct TensorDescriptor {
  Vec<int, 8> group1;
  Vec<int, 4> group0, group2, group3;
};
void tensor_copy(const TensorDescriptor& descriptor, bool store, int line);

void transposing_read(void* to, const void* lds, unsigned targets, int element_bits, int line);

}  // namespace detail
}  // namespace cohort::emulator

__amdgpu_buffer_rsrc_t __builtin_amdgcn_make_buffer_rsrc(void* base, short stride,
                                                         std::int64_t records, int flags);

#define COHORT_EMULATOR_BUFFER(bits, ...)                                                         \
  inline __VA_ARGS__ __builtin_amdgcn_raw_buffer_load_b##bits(                                    \
      __amdgpu_buffer_rsrc_t buffer, int voffset, int soffset, int /*cache*/) {                   \
    __VA_ARGS__ data{};                                                                           \
    cohort::emulator::detail::buffer_load(&data, buffer, voffset, soffset, (bits) / 8);           \
    return data;                                                                                  \
  }                                                                                               \
  inline void __builtin_amdgcn_raw_buffer_store_b##bits(                                          \
      __VA_ARGS__ data, __amdgpu_buffer_rsrc_t buffer, int voffset, int soffset, int /*cache*/) { \
    cohort::emulator::detail::buffer_store(&data, buffer, voffset, soffset, (bits) / 8);          \
  }
COHORT_EMULATOR_BUFFER(8, unsigned char)
COHORT_EMULATOR_BUFFER(16, unsigned short)
COHORT_EMULATOR_BUFFER(32, unsigned)
COHORT_EMULATOR_BUFFER(64, cohort::emulator::detail::Vec<unsigned, 2>)
COHORT_EMULATOR_BUFFER(96, cohort::emulator::detail::Vec<unsigned, 3>)
COHORT_EMULATOR_BUFFER(128, cohort::emulator::detail::Vec<unsigned, 4>)
#undef COHORT_EMULATOR_BUFFER

void __builtin_amdgcn_raw_ptr_buffer_load_lds(__amdgpu_buffer_rsrc_t buffer,
                                              cohort::emulator::detail::LdsPointer to,
                                              unsigned bytes, int voffset, int soffset, int offset,
                                              int cache, COHORT_EMULATOR_LINE);
void __builtin_amdgcn_global_load_lds(cohort::emulator::detail::GlobalPointer from,
                                      cohort::emulator::detail::LdsPointer to, unsigned bytes,
                                      int offset, int cache, COHORT_EMULATOR_LINE);

#define COHORT_EMULATOR_ASYNC(name, function, bits)                                          \
  inline void __builtin_amdgcn_##name##_b##bits(cohort::emulator::detail::GlobalPointer far, \
                                                cohort::emulator::detail::LdsPointer lds,    \
                                                int offset, int /*cache*/) {                 \
    namespace emu = cohort::emulator::detail;                                                \
    emu::function(emu::generic(far), emu::generic(lds), offset, (bits) / 8);                 \
  }
COHORT_EMULATOR_ASYNC(global_load_async_to_lds, async_load, 8)
COHORT_EMULATOR_ASYNC(global_load_async_to_lds, async_load, 32)
COHORT_EMULATOR_ASYNC(global_load_async_to_lds, async_load, 64)
COHORT_EMULATOR_ASYNC(global_load_async_to_lds, async_load, 128)
COHORT_EMULATOR_ASYNC(global_store_async_from_lds, async_store, 8)
COHORT_EMULATOR_ASYNC(global_store_async_from_lds, async_store, 32)
COHORT_EMULATOR_ASYNC(global_store_async_from_lds, async_store, 64)
COHORT_EMULATOR_ASYNC(global_store_async_from_lds, async_store, 128)
#undef COHORT_EMULATOR_ASYNC

#define COHORT_EMULATOR_TENSOR(name, store)                                               \
  inline void __builtin_amdgcn_##name(                                                    \
      cohort::emulator::detail::Vec<int, 4> g0, cohort::emulator::detail::Vec<int, 8> g1, \
      cohort::emulator::detail::Vec<int, 4> g2, cohort::emulator::detail::Vec<int, 4> g3, \
      int /*cache*/, COHORT_EMULATOR_LINE) {                                              \
    cohort::emulator::detail::tensor_copy({g1, g0, g2, g3}, store, line);                 \
  }                                                                                       \
  inline void __builtin_amdgcn_##name##_d2(cohort::emulator::detail::Vec<int, 4> g0,      \
                                           cohort::emulator::detail::Vec<int, 8> g1,      \
                                           int /*cache*/, COHORT_EMULATOR_LINE) {         \
    cohort::emulator::detail::tensor_copy({g1, g0, {}, {}}, store, line);                 \
  }
COHORT_EMULATOR_TENSOR(tensor_load_to_lds, false)
COHORT_EMULATOR_TENSOR(tensor_store_from_lds, true)
#undef COHORT_EMULATOR_TENSOR

#define COHORT_EMULATOR_TRANSPOSE(name, targets, bits, T, count)                  \
  inline auto __builtin_amdgcn_##name(cohort::emulator::detail::LdsPointer from,  \
                                      COHORT_EMULATOR_LINE) {                     \
    namespace emu = cohort::emulator::detail;                                     \
    using Result = COHORT_EMULATOR_VEC(T, count);                                 \
    Result result;                                                                \
    emu::transposing_read(&result, emu::generic(from), emu::targets, bits, line); \
    return result;                                                                \
  }
COHORT_EMULATOR_TRANSPOSE(ds_read_tr16_b64_v4i16, on_gfx950, 16, short, 4)
COHORT_EMULATOR_TRANSPOSE(ds_read_tr16_b64_v4f16, on_gfx950, 16, __fp16, 4)
COHORT_EMULATOR_TRANSPOSE(ds_read_tr16_b64_v4bf16, on_gfx950, 16, __bf16, 4)
COHORT_EMULATOR_TRANSPOSE(ds_read_tr8_b64_v2i32, on_gfx950, 8, int, 2)
COHORT_EMULATOR_TRANSPOSE(ds_read_tr4_b64_v2i32, on_gfx950, 4, int, 2)
COHORT_EMULATOR_TRANSPOSE(ds_load_tr16_b128_v8i16, on_gfx1250, 16, short, 8)
COHORT_EMULATOR_TRANSPOSE(ds_load_tr16_b128_v8f16, on_gfx1250, 16, __fp16, 8)
COHORT_EMULATOR_TRANSPOSE(ds_load_tr16_b128_v8bf16, on_gfx1250, 16, __bf16, 8)
COHORT_EMULATOR_TRANSPOSE(ds_load_tr8_b64_v2i32, on_gfx1250, 8, int, 2)
COHORT_EMULATOR_TRANSPOSE(ds_load_tr4_b64_v2i32, on_gfx1250, 4, int, 2)
#undef COHORT_EMULATOR_TRANSPOSE

bool __builtin_amdgcn_is_shared(const void* pointer);
bool __builtin_amdgcn_is_private(const void* pointer);
