#include "test/support/emulator_settings.hpp"

#if __has_include(<hip/emulator/control.hpp>)
#include <hip/emulator/control.hpp>

void cohort::test::set_emulator_seed(std::uint64_t seed) { emulator::set_seed(seed); }
void cohort::test::set_emulator_memory(std::size_t bytes) { emulator::set_memory_bytes(bytes); }

#else

void cohort::test::set_emulator_seed(std::uint64_t /*seed*/) {}
void cohort::test::set_emulator_memory(std::size_t /*bytes*/) {}

#endif
