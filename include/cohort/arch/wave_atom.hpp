// A matrix instruction of one wave, whose operands' chunks may each have an address of their own.
#pragma once

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/arch/nvidia/wave_atom.hpp"
#else
#include "cohort/arch/amd/wave_atom.hpp"
#endif

namespace cohort::detail {

/// A WaveAtom's columns, and its depth in chunks.
COHORT_HOST_DEVICE constexpr int atom_columns(Target target) {
  return target == Target::sm_90 ? 8 : 16;
}
COHORT_HOST_DEVICE constexpr int atom_chunks(Target target) {
  return target == Target::sm_90 ? 2 : 4;
}

}  // namespace cohort::detail
