// Linked into the tests of the hip and cuda presets. It asks the runtime itself, so that a fault in
// the library's own device query cannot turn failures into skips.
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#ifdef __HIP__
#include <hip/hip_runtime_api.h>
#endif

namespace {

bool has_device() {
  int count = 0;
#ifdef __HIP__
  return hipGetDeviceCount(&count) == hipSuccess && count > 0;
#else
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
#endif
}

class RequireDevice : public testing::Environment {
 public:
  // GTEST_SKIP here would report every test as passed. ctest looks for the marker.
  void SetUp() override {
    if (has_device()) return;
    std::puts("[  SKIPPED ] These tests need a GPU, and there is none.");
    std::exit(0);
  }
};

[[maybe_unused]] const auto* const registered =
    testing::AddGlobalTestEnvironment(new RequireDevice);

}  // namespace
