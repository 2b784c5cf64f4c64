// The kernels that only one vendor has.
#pragma once

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/kernel/quant/groups.hpp"

namespace cohort::detail {

/// Only gfx1250 has this kernel, so on NVIDIA it is declared and never defined.
template <class In, class Codec, GroupConfig config>
class QuantizeStaged;

}  // namespace cohort::detail
#else
#include "cohort/kernel/quant/amd/staged.hpp"
#endif
