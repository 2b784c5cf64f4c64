// The emulator's settings for tests that also run on a GPU, where these do nothing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cohort::test {

/// Decides the order in which blocks and waves run.
void set_emulator_seed(std::uint64_t seed);
/// May exceed the host's memory, for sparse buffers.
void set_emulator_memory(std::size_t bytes);

}  // namespace cohort::test
