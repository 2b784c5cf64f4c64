// The instructions that quantization uses; arch/amd/quantize.hpp documents them.
#pragma once

#include "cohort/arch/device.hpp"

#if COHORT_NVIDIA
#include "cohort/arch/nvidia/quantize.hpp"
#else
#include "cohort/arch/amd/quantize.hpp"
#endif
