#pragma once

#include <hip/hip_runtime_api.h>

#include <functional>

namespace cohort::emulator::detail {

// Does the work now, or records it if the stream is being captured.
hipError_t enqueue(hipStream_t stream, std::function<void()> work);

// For calls that allocate or synchronize: an error, which spoils the capture, during one.
hipError_t forbid_during_capture();

}  // namespace cohort::emulator::detail
