// Barriers, waits and cross-lane builtins.
#pragma once

#include <hip/emulator/types.hpp>

namespace cohort::emulator {

// s_wait_dscnt 0, which has no builtin.
void wait_dscnt(COHORT_EMULATOR_LINE);

namespace detail {

unsigned lane_id();
std::uint64_t ballot(bool predicate, int line);
std::uint64_t pull(std::uint64_t value, int lane, int line);
std::uint64_t dpp(std::uint64_t old, std::uint64_t value, int control, int row_mask, int bank_mask,
                  bool bound_control, int line);
Vec<unsigned, 2> swap_rows(unsigned a, unsigned b, int width, bool flags, int line);

template <class T>
std::uint64_t to_bits(T value) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T from_bits(std::uint64_t bits) {
  T value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace detail
}  // namespace cohort::emulator

void __syncthreads(COHORT_EMULATOR_LINE);
void __builtin_amdgcn_s_barrier(COHORT_EMULATOR_LINE);
void __builtin_amdgcn_s_barrier_signal(int id, COHORT_EMULATOR_LINE);
void __builtin_amdgcn_s_barrier_wait(short id, COHORT_EMULATOR_LINE);
void __builtin_amdgcn_wave_barrier(COHORT_EMULATOR_LINE);
void __builtin_amdgcn_s_sleep(int duration, COHORT_EMULATOR_LINE);
void __builtin_amdgcn_s_waitcnt(int counts, COHORT_EMULATOR_LINE);
void __builtin_amdgcn_s_wait_tensorcnt(unsigned short count, COHORT_EMULATOR_LINE);
void __builtin_amdgcn_s_wait_asynccnt(unsigned short count, COHORT_EMULATOR_LINE);
void __builtin_amdgcn_fence(int order, const char* scope, const char* address_space = nullptr,
                            COHORT_EMULATOR_LINE);

unsigned __builtin_amdgcn_ballot_w32(bool predicate, COHORT_EMULATOR_LINE);
std::uint64_t __builtin_amdgcn_ballot_w64(bool predicate, COHORT_EMULATOR_LINE);
unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned base);
unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned base);
int __builtin_amdgcn_readfirstlane(int value, COHORT_EMULATOR_LINE);
int __builtin_amdgcn_readlane(int value, int lane, COHORT_EMULATOR_LINE);
int __builtin_amdgcn_ds_bpermute(int address, int value, COHORT_EMULATOR_LINE);
int __builtin_amdgcn_ds_permute(int address, int value, COHORT_EMULATOR_LINE);
int __builtin_amdgcn_ds_swizzle(int value, int pattern, COHORT_EMULATOR_LINE);
unsigned __builtin_amdgcn_permlane16(unsigned old, unsigned value, unsigned low, unsigned high,
                                     bool fetch_inactive, bool bound_control, COHORT_EMULATOR_LINE);
unsigned __builtin_amdgcn_permlanex16(unsigned old, unsigned value, unsigned low, unsigned high,
                                      bool fetch_inactive, bool bound_control,
                                      COHORT_EMULATOR_LINE);

inline auto __builtin_amdgcn_permlane16_swap(unsigned a, unsigned b, bool fetch_inactive,
                                             bool bound_control, COHORT_EMULATOR_LINE) {
  return cohort::emulator::detail::swap_rows(a, b, 16, fetch_inactive || bound_control, line);
}
inline auto __builtin_amdgcn_permlane32_swap(unsigned a, unsigned b, bool fetch_inactive,
                                             bool bound_control, COHORT_EMULATOR_LINE) {
  return cohort::emulator::detail::swap_rows(a, b, 32, fetch_inactive || bound_control, line);
}

template <class Old, class T>
T __builtin_amdgcn_update_dpp(Old old, T value, int control, int row_mask, int bank_mask,
                              bool bound_control, COHORT_EMULATOR_LINE) {
  namespace emu = cohort::emulator::detail;
  return emu::from_bits<T>(emu::dpp(emu::to_bits(static_cast<T>(old)), emu::to_bits(value), control,
                                    row_mask, bank_mask, bound_control, line));
}

// A lane that is not written holds an undefined value: here, poison.
template <class T>
T __builtin_amdgcn_mov_dpp(T value, int control, int row_mask, int bank_mask, bool bound_control,
                           COHORT_EMULATOR_LINE) {
  return __builtin_amdgcn_update_dpp(cohort::emulator::detail::from_bits<T>(~std::uint64_t{0}),
                                     value, control, row_mask, bank_mask, bound_control, line);
}
