// The fastest store of the build's vendor.
#pragma once

#include "cohort/arch/target.hpp"

#if COHORT_NVIDIA
#include "cohort/epilogue/nvidia/staged_store.hpp"

namespace cohort::detail {

template <class Output>
using DefaultStore = StagedStore<Output>;

}  // namespace cohort::detail
#else
#include "cohort/epilogue/direct_store.hpp"

namespace cohort::detail {

template <class Output>
using DefaultStore = DirectStore<Output>;

}  // namespace cohort::detail
#endif
