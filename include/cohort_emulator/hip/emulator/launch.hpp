#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>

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

void submit(const Launch& launch, hipStream_t stream);

template <class T>
struct Exactly {
  using Type = T;
};

template <class... Params>
void launch(const char* spelling, void (*kernel)(Params...), dim3 grid, dim3 block,
            std::size_t lds_bytes, hipStream_t stream, typename Exactly<Params>::Type... params) {
  const auto closure = [=] { kernel(params...); };
  std::size_t bytes = 0;
  ((bytes += (-bytes % alignof(Params)) + sizeof(Params)), ...);
  submit({reinterpret_cast<const void*>(kernel), spelling, grid, block, lds_bytes,
          [](const void* copy) { (*static_cast<decltype(closure)*>(copy))(); }, &closure,
          sizeof closure, bytes},
         stream);
}

}  // namespace cohort::emulator::detail

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, ...) \
  ::cohort::emulator::detail::launch(#kernel, kernel, __VA_ARGS__)
