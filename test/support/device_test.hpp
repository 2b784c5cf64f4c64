#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "support/device.hpp"

namespace cohort::test {

/// The fixture of a test that launches kernels.
class DeviceTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!support::has_device()) GTEST_SKIP() << "there is no device";
  }
};

/// The fixture of a test too large for the emulator. Setting COHORT_SKIP_LARGE_TESTS skips it on a
/// GPU too, for runs under a memory checker.
class LargeDeviceTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!support::has_device() || support::is_emulator()) GTEST_SKIP() << "this needs a real GPU";
    if (std::getenv("COHORT_SKIP_LARGE_TESTS") != nullptr) {
      GTEST_SKIP() << "COHORT_SKIP_LARGE_TESTS is set";
    }
  }
};

}  // namespace cohort::test
