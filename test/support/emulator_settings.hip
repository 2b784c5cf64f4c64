#include "test/support/emulator_settings.hpp"

#if __has_include(<hip/emulator/control.hpp>)
#include <hip/emulator/control.hpp>

void cohort::test::set_emulator_seed(std::uint64_t seed) { emulator::set_seed(seed); }
void cohort::test::set_emulator_memory(std::size_t bytes) { emulator::set_memory_bytes(bytes); }

std::uint64_t cohort::test::count_bytes_read(const std::function<void()>& launch) {
  emulator::start_counting();
  launch();
  return emulator::stop_counting().global_bytes_read;
}

#else

void cohort::test::set_emulator_seed(std::uint64_t /*seed*/) {}
void cohort::test::set_emulator_memory(std::size_t /*bytes*/) {}

std::uint64_t cohort::test::count_bytes_read(const std::function<void()>& launch) {
  launch();
  return 0;
}

#endif
