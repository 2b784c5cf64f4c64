// sm_90 starts a kernel before the one before it has ended, but never before the one two back.
#include <cstdint>

#include "cases.hpp"
#include "cohort/runtime/launch.hpp"
#include "support/error.hpp"
#include "test/support/device_test.hpp"

namespace cohort::quant {

/// Like all of cohort's kernels, it lets the next one start long before it writes.
struct WriteLate {
  using Params = std::int32_t*;
  static constexpr int threads = 32;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& words) {
    for (int i = 0; i < 2000; ++i) __nanosleep(1000);
    *static_cast<volatile std::int32_t*>(words) = 1;
  }
};

/// Reads before its wait what the kernel before it does not write.
struct CopyEarly {
  using Params = std::int32_t*;
  static constexpr int threads = 32;
  static constexpr int shared_bytes = 0;
  static constexpr bool has_own_dependency_wait = true;

  COHORT_DEVICE static void run(const Params& words) {
    const std::int32_t seen = *static_cast<volatile std::int32_t*>(words);
    detail::grid_dependency_wait();
    words[1] = seen;
  }
};

namespace {

using EarlyLaunch = test::DeviceTest;

TEST_F(EarlyLaunch, TheKernelAfterQuantizeSeesWhatTheOneBeforeItWrote) {
  for (const Problem& problem :
       {Problem{.rows = 4, .cols = 256}, Problem{.rows = 4, .cols = 256, .live_counts = {3}},
        Problem{.rows = 4, .cols = 256, .gated_silu = true},
        Problem{.rows = 4, .cols = 256, .grouping = Grouping::per_row}}) {
    const Tensors tensors(problem);
    const support::DeviceStream stream;
    const auto handle = static_cast<Stream>(stream.handle());
    // Loading a kernel serializes its first launch.
    for (int turn = 0; turn < 5; ++turn) {
      const support::DeviceBuffer words(std::vector<std::int32_t>{0, 0});
      support::synchronize();
      support::check(detail::launch<WriteLate>(words.data<std::int32_t>(), 1, handle));
      tensors.quantize(handle);
      support::check(detail::launch<CopyEarly>(words.data<std::int32_t>(), 1, handle));
      stream.synchronize();
      EXPECT_EQ(words.download<std::int32_t>()[1], 1) << problem.describe();
    }
  }
}

}  // namespace
}  // namespace cohort::quant
