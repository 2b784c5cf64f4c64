// HIP's warp functions.
#pragma once

#include <hip/emulator/lanes.hpp>
#include <hip/emulator/target.hpp>

inline unsigned __lane_id() { return cohort::emulator::detail::lane_id(); }

inline unsigned long long __ballot(int predicate, COHORT_EMULATOR_LINE) {
  return cohort::emulator::detail::ballot(predicate != 0, line);
}
inline unsigned long long __activemask(COHORT_EMULATOR_LINE) { return __ballot(1, line); }
inline int __any(int predicate, COHORT_EMULATOR_LINE) {
  return static_cast<int>(__ballot(predicate, line) != 0);
}
inline int __all(int predicate, COHORT_EMULATOR_LINE) {
  return static_cast<int>(__ballot(static_cast<int>(predicate == 0), line) == 0);
}

template <class T>
T __shfl(T value, int source, int width = warpSize, COHORT_EMULATOR_LINE) {
  namespace emu = cohort::emulator::detail;
  const int first = static_cast<int>(__lane_id()) & -width;
  return emu::from_bits<T>(emu::pull(emu::to_bits(value), first + (source & (width - 1)), line));
}

template <class T>
T __shfl_up(T value, unsigned delta, int width = warpSize, COHORT_EMULATOR_LINE) {
  const unsigned self = __lane_id() % width;
  return __shfl(value, static_cast<int>(self < delta ? self : self - delta), width, line);
}

template <class T>
T __shfl_down(T value, unsigned delta, int width = warpSize, COHORT_EMULATOR_LINE) {
  const unsigned self = __lane_id() % width;
  return __shfl(value, static_cast<int>(delta < width - self ? self + delta : self), width, line);
}

template <class T>
T __shfl_xor(T value, int mask, int width = warpSize, COHORT_EMULATOR_LINE) {
  const int self = static_cast<int>(__lane_id());
  const int source = self ^ mask;
  return __shfl(value, source < (self & -width) + width ? source : self, warpSize, line);
}
