// What a launch reports, and what it leaves of the runtime's own error.
#include <gmock/gmock.h>

#include <cstdlib>

#include "cohort/runtime/launch.hpp"

namespace cohort::detail {
namespace {

struct WriteOne {
  using Params = int*;
  static constexpr int threads = 64;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& value) { global_store(value, 1); }
};

constexpr auto success = COHORT_DETAIL_API(Success);

/// Gives the launch's status, having checked that the kernel ran if and only if it says so.
Status launch_checked(int shared_bytes = WriteOne::shared_bytes) {
  int* value = nullptr;
  int written = 0;
  EXPECT_EQ(COHORT_DETAIL_API(Malloc)(&value, sizeof written), success);
  EXPECT_EQ(COHORT_DETAIL_API(Memset)(value, 0, sizeof written), success);
  const Status status = launch<WriteOne>(value, 1, nullptr, shared_bytes);
  EXPECT_EQ(COHORT_DETAIL_API(Memcpy)(&written, value, sizeof written,
                                      COHORT_DETAIL_API(MemcpyDeviceToHost)),
            success);
  EXPECT_EQ(COHORT_DETAIL_API(Free)(value), success);
  EXPECT_EQ(written, status ? 1 : 0);
  return status;
}

TEST(Launch, NeitherReportsNorClearsTheCallersError) {
#if !COHORT_NVIDIA && !defined(COHORT_EMULATOR) && HIP_VERSION_MAJOR < 7
  GTEST_SKIP() << "before ROCm 7, every call of the runtime replaces the last error";
#endif
  const auto pending = COHORT_DETAIL_API(SetDevice)(-1);
  ASSERT_NE(pending, success);
  EXPECT_STREQ(launch_checked().message(), "");
  EXPECT_EQ(COHORT_DETAIL_API(GetLastError)(), pending);
}

TEST(Launch, ReportsItsOwnFailure) {
  EXPECT_EQ(launch_checked(1 << 24).code(), StatusCode::runtime_error);
}

#if defined(COHORT_EMULATOR)

[[maybe_unused]] const int devices_set = setenv("COHORT_EMULATOR_DEVICES", "8,gfx1250-strict", 1);

TEST(Launch, TakesTheFirstSteppingOfGfx1250ForThatTarget) {
  ASSERT_TRUE(
      launch_checked());  // What holds on this device must not be taken to hold on the next.
  ASSERT_EQ(hipSetDevice(1), success);
  Device device{};
  const Status query = current_device(device);
  EXPECT_EQ(device.target, Target::gfx1250);
  for (const Status& status : {query, launch_checked()}) {
    if (is_enabled(Target::gfx1250)) {
      EXPECT_STREQ(status.message(), "");
    } else {
      EXPECT_EQ(status.code(), StatusCode::no_device);
      EXPECT_THAT(status.message(),
                  testing::ContainsRegex("is gfx1250: .* compiled without it.*clang 23.*=1$"));
    }
  }
  EXPECT_EQ(hipSetDevice(0), success);
}

#endif

}  // namespace
}  // namespace cohort::detail
