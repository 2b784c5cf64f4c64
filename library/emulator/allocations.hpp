// The live allocations, as a kernel sees them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace cohort::emulator::detail {

struct Range {
  std::uintptr_t begin = 0;
  std::size_t bytes = 0;

  bool holds(std::uintptr_t address, std::size_t count) const {
    return address - begin <= bytes && count <= bytes - (address - begin);
  }
};

// Those of the current device and of the host. Sorted by address, and unchanged by later calls, so
// that a kernel needs no lock.
std::shared_ptr<const std::vector<Range>> live_allocations();

// The allocation that holds the address or has it in a guard, or null.
const Range* nearest(const std::vector<Range>& ranges, std::uintptr_t address);

}  // namespace cohort::emulator::detail
