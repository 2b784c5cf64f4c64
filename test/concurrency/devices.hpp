// The machine's devices behind plain C++. On the emulator, linking this gives several unlike ones.
#pragma once

#include <string>

#include "cohort/core/status.hpp"

namespace cohort::test {

struct DeviceFacts {
  std::string architecture;
  int compute_units = 0;
};

int device_count();
/// For the calling thread.
void select_device(int index);

DeviceFacts ask_runtime(int index);
/// About the current device.
Status ask_cohort(DeviceFacts& facts);

}  // namespace cohort::test
