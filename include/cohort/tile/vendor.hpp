// The loaders and matrix multiplies of the build's vendor.
#pragma once

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/tile/load/nvidia/loaders.hpp"
#include "cohort/tile/mma/nvidia/mma.hpp"
#include "cohort/tile/mma/nvidia/scaled_mma.hpp"
#include "cohort/tile/mma/nvidia/split_tf32.hpp"
#else
#include "cohort/tile/load/amd/loaders.hpp"
#include "cohort/tile/mma/amd/mma.hpp"
#include "cohort/tile/mma/amd/scaled_mma.hpp"
#endif
