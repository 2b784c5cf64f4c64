#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <utility>

namespace cohort::emulator::detail {

struct Launch {
  const void* kernel;
  const char* spelling;  // The name to report if the executable has no symbols.
  dim3 grid;
  dim3 block;
  std::size_t lds_bytes;
  void (*call)(const void* closure);
  const void* closure;  // Copied byte by byte, as kernel arguments are.
  std::size_t closure_bytes;
  std::size_t argument_bytes;
};

hipError_t submit(const Launch& launch, hipStream_t stream);

template <class T>
struct Exactly {
  using Type = T;
};

template <class... Params>
hipError_t launch(const char* spelling, void (*kernel)(Params...), dim3 grid, dim3 block,
                  std::size_t lds_bytes, hipStream_t stream,
                  typename Exactly<Params>::Type... params) {
  const auto closure = [=] { kernel(params...); };
  std::size_t bytes = 0;
  ((bytes += (-bytes % alignof(Params)) + sizeof(Params)), ...);
  return submit({reinterpret_cast<const void*>(kernel), spelling, grid, block, lds_bytes,
                 [](const void* copy) { (*static_cast<decltype(closure)*>(copy))(); }, &closure,
                 sizeof closure, bytes},
                stream);
}

}  // namespace cohort::emulator::detail

/// Takes the kernel with its type, where HIP takes a pointer to void.
template <class... Params>
hipError_t hipLaunchKernel(void (*kernel)(Params...), dim3 grid, dim3 block, void** arguments,
                           std::size_t lds_bytes = 0, hipStream_t stream = nullptr) {
  return [&]<std::size_t... index>(std::index_sequence<index...>) {
    return cohort::emulator::detail::launch("a kernel", kernel, grid, block, lds_bytes, stream,
                                            *static_cast<const Params*>(arguments[index])...);
  }(std::index_sequence_for<Params...>{});
}

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, ...) \
  static_cast<void>(::cohort::emulator::detail::launch(#kernel, kernel, __VA_ARGS__))
