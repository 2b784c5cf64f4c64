// A matrix instruction of one wave, whose operands' chunks may each have an address of their own.
#pragma once

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/arch/nvidia/wave_atom.hpp"
#else
#include "cohort/arch/amd/wave_atom.hpp"
#endif
