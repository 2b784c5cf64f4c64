// The emulator's settings for tests that also run on a GPU, where these do nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace cohort::test {

/// Decides the order in which blocks and waves run.
void set_emulator_seed(std::uint64_t seed);
/// May exceed the host's memory, for sparse buffers.
void set_emulator_memory(std::size_t bytes);
/// The bytes of global memory that the kernels of `launch` read; 0 on a GPU.
std::uint64_t count_bytes_read(const std::function<void()>& launch);

}  // namespace cohort::test
