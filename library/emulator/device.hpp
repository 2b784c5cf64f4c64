// The emulated chip, and how the emulator gives up.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <hip/emulator/control.hpp>
#include <hip/emulator/types.hpp>
#include <string>

namespace cohort::emulator::detail {

constexpr int max_wave_size = 64;
constexpr int max_threads = 1024;
constexpr int max_waves = 32;
constexpr std::size_t max_argument_bytes = 4096;

// NaN as f32, f16, bf16, OCP fp8 and e8m0.
constexpr int poison = 0xff;

struct Chip {
  Target target;
  const char* name;
  const char* features;
  int major;
  int minor;
  int wave_size;
  std::size_t lds_bytes;
};

extern constinit Chip chip;

inline bool is_gfx1250() { return chip.target == Target::gfx1250; }
inline bool target_in(unsigned targets) {
  return (targets >> static_cast<int>(chip.target) & 1) != 0;
}

// The calling thread's, as hipSetDevice chose it.
int current_device();
// False for a device of another architecture, which has no code for the program's kernels.
bool runs_kernels(int device);

// Remembers an error for hipGetLastError and returns it.
hipError_t report(hipError_t error);

// Prints the message and, inside a kernel, its name, block, wave and lane; then aborts.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);

// Makes a hardware fault inside a kernel print the same. Once per host thread.
void watch_for_faults();

// The demangled name of a function in this process, or `spelling` if it has no symbol.
std::string function_name(const void* address, const char* spelling);

}  // namespace cohort::emulator::detail
