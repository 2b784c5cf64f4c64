#include <cstdlib>

#include "cohort/runtime/device.hpp"
#include "support/error.hpp"
#include "test/concurrency/devices.hpp"

namespace cohort::test {
namespace {

// Whichever target is emulated, one of these is another that cohort knows.
[[maybe_unused]] const int devices_set =
    setenv("COHORT_EMULATOR_DEVICES", "2,gfx950,64,gfx90a,gfx942", 1);

void must(COHORT_DETAIL_API(Error_t) error) {
  support::check(detail::from_runtime(error, "a device call"));
}

}  // namespace

int device_count() {
  int count = 0;
  must(COHORT_DETAIL_API(GetDeviceCount)(&count));
  return count;
}

void select_device(int index) { must(COHORT_DETAIL_API(SetDevice)(index)); }

DeviceFacts ask_runtime(int index) {
#if COHORT_NVIDIA
  cudaDeviceProp properties{};
  must(cudaGetDeviceProperties(&properties, index));
  return {support::text("sm_", properties.major, properties.minor), properties.multiProcessorCount};
#else
  hipDeviceProp_t properties{};
  must(hipGetDeviceProperties(&properties, index));
  const std::string with_features = properties.gcnArchName;
  return {with_features.substr(0, with_features.find(':')), properties.multiProcessorCount};
#endif
}

Status ask_cohort(DeviceFacts& facts) {
  Device device{};
  const Status status = current_device(device);
  facts = {name(device.target), device.compute_units};
  return status;
}

}  // namespace cohort::test
