// HIP and CUDA spell most calls alike, so one prefix selects the runtime.
#pragma once

#include "cohort/arch/target.hpp"
#include "cohort/core/status.hpp"

#if COHORT_NVIDIA
#define COHORT_DETAIL_API(name) cuda##name
#else
#define COHORT_DETAIL_API(name) hip##name
#endif

namespace cohort {

/// hipStream_t or cudaStream_t.
using Stream = COHORT_DETAIL_API(Stream_t);

namespace detail {

inline Status from_runtime(COHORT_DETAIL_API(Error_t) error, const char* action) {
  if (error == COHORT_DETAIL_API(Success)) return {};
  return Status(StatusCode::runtime_error, action,
                " failed: ", COHORT_DETAIL_API(GetErrorString)(error));
}

/// Whether the runtime found no code for the device in the program.
inline bool is_missing_code(COHORT_DETAIL_API(Error_t) error) {
#if COHORT_NVIDIA
  return error == cudaErrorInvalidDeviceFunction || error == cudaErrorNoKernelImageForDevice;
#else
  return error == hipErrorInvalidDeviceFunction || error == hipErrorNoBinaryForGpu;
#endif
}

}  // namespace detail
}  // namespace cohort
