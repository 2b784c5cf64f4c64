// Calls from several host threads, on their own streams, over all of the machine's devices.
#include <gmock/gmock.h>

#include <cstdlib>
#include <future>
#include <latch>
#include <memory>

#include "moe/layer.hpp"
#include "quant/tensors.hpp"
#include "support/error.hpp"
#include "test/concurrency/devices.hpp"
#include "test/conv/harness.hpp"
#include "test/gemm/harness.hpp"

namespace cohort::test {
namespace {

using testing::StartsWith;

/// Starts them all at the same moment, and waits.
void on_threads(int count, const std::function<void(int)>& work) {
  std::latch ready(count);
  std::vector<std::future<void>> threads(count);
  for (int i = 0; i < count; ++i) {
    threads[i] = std::async(std::launch::async, [&, i] {
      ready.arrive_and_wait();
      work(i);
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

std::vector<int> usable_devices() {
  std::vector<int> usable;
  for (int device = 0; device < device_count(); ++device) {
    select_device(device);
    if (support::has_device()) usable.push_back(device);
  }
  return usable;
}

GemmProblem split_gemm(GemmMode mode, int rows) {
  return {.mode = mode, .groups = groups_of({rows, 0, 9}, {.n = 40, .k = 136}), .kbatch = 2};
}

ConvProblem strided_conv(Direction direction, int channels, int size) {
  return {.direction = direction, .shape = square(2, 2, channels, channels, padded(size, 3, 1, 2))};
}

/// One thread's calls of every operator on the current device, each with its own workspace. Sizes
/// and data depend on the seed, so that no thread can pass with another's.
class Calls {
 public:
  explicit Calls(int seed)
      : list_(split_gemm(GemmMode::list, 20 + seed), seed),
        ragged_(split_gemm(GemmMode::ragged_m, 30 + seed), seed),
        forward_(strided_conv(Direction::forward, 8, 6 + seed), seed),
        gradient_(strided_conv(Direction::backward_weight, 32, 6 + seed), seed),
        quantized_({.rows = 5 + seed, .cols = 256}),
        layer_({.tokens = 3 + seed, .hidden = 64, .intermediate = 32, .experts = 2, .top_k = 1},
               seed) {
    quantized_.fill_random(seed);
    layer_.choose(moe::random_choices(layer_.shape, seed));
  }

  void enqueue() const {
    support::check(list_.enqueue());
    support::check(forward_.enqueue());
    quantized_.quantize(stream_.handle());
    support::check(ragged_.enqueue());
    support::check(gradient_.enqueue());
    layer_.enqueue(stream_);
  }

  void expect_right() const {
    stream_.synchronize();
    EXPECT_TRUE(list_.is_right());
    EXPECT_TRUE(ragged_.is_right());
    EXPECT_TRUE(forward_.is_right());
    EXPECT_TRUE(gradient_.is_right());
    EXPECT_EQ(quantized_.check(), "");
    EXPECT_EQ(moe::verify(layer_, 1).first_mismatch, "");
  }

 private:
  GemmTrial list_;
  GemmTrial ragged_;
  ConvTrial forward_;
  ConvTrial gradient_;
  quant::Tensors quantized_;
  moe::Layer layer_;
  support::DeviceStream stream_;
};

class Concurrency : public testing::Test {
 protected:
  void TearDown() override { select_device(0); }
};

// Nothing asks cohort before the threads do, so they race to fill what it keeps about each device.
TEST_F(Concurrency, EachThreadLearnsOfItsOwnDevice) {
  const int devices = device_count();
  on_threads(4, [&](int thread) {
    for (int visit = 0; visit < 2 * devices; ++visit) {
      const int device = (thread + visit) % devices;
      select_device(device);
      const DeviceFacts truth = ask_runtime(device);
      DeviceFacts facts;
      if (const Status status = ask_cohort(facts)) {
        EXPECT_EQ(facts.architecture, truth.architecture);
        EXPECT_EQ(facts.compute_units, truth.compute_units);
      } else {
        EXPECT_THAT(status.message(), StartsWith(support::text("device ", device, " ")));
        if (support::is_emulator()) {
          EXPECT_NE(truth.architecture, ask_runtime(0).architecture);
          EXPECT_THAT(status.message(), testing::HasSubstr(" is " + truth.architecture + ": "));
        }
      }
    }
  });
}

TEST_F(Concurrency, ThreadsRunEveryOperatorAtOnceOnEveryDevice) {
  const std::vector<int> devices = usable_devices();
  if (devices.empty()) GTEST_SKIP() << "there is no device";
  const int threads = std::max<int>(4, devices.size() + 1);  // So that some share a device.
  std::vector<std::unique_ptr<Calls>> calls(threads);
  // Setting up waits for the whole device, which would keep the launches apart.
  on_threads(threads, [&](int thread) {
    select_device(devices[thread % devices.size()]);
    calls[thread] = std::make_unique<Calls>(thread + 1);
  });
  on_threads(threads, [&](int thread) {
    select_device(devices[thread % devices.size()]);
    for (int round = 0; round < (support::is_emulator() ? 1 : 50); ++round) {
      calls[thread]->enqueue();
    }
    calls[thread]->expect_right();
  });
}

TEST_F(Concurrency, OneThreadMovesBetweenDevices) {
  const std::vector<int> devices = usable_devices();
  if (devices.size() < 2) GTEST_SKIP() << "this needs two devices";
  for (const int device : {devices[0], devices[1]}) {
    select_device(device);
    const Calls calls(1);
    calls.enqueue();
    calls.expect_right();
  }
}

class UnlikeDevices : public Concurrency {
 protected:
  static constexpr int small = 0;
  static constexpr int large = 2;
  static constexpr int unknown = 3;

  void SetUp() override {
    if (!support::is_emulator()) GTEST_SKIP() << "this needs the emulator's devices";
  }
};

TEST_F(UnlikeDevices, TheSameProblemIsPlannedForEach) {
  const harness::GemmOperands gemm(
      {.mode = GemmMode::ragged_m, .groups = groups_of({512}, {.n = 512, .k = 256})});
  const ConvTrial conv(
      {.direction = Direction::backward_weight, .shape = square(16, 1, 32, 32, {32})});
  const auto plans_on = [&](int device) {
    select_device(device);
    Plan plan{};
    support::check(gemm.call.plan(plan));
    return std::pair(plan.config, conv.plan().workspace_bytes);
  };
  const auto on_small = plans_on(small);
  const auto on_large = plans_on(large);
  EXPECT_TRUE(on_small.first != on_large.first) << "more units call for smaller tiles";
  EXPECT_LT(on_small.second, on_large.second) << "more units call for more splits";
  EXPECT_TRUE(plans_on(small) == on_small);
}

TEST_F(UnlikeDevices, ACallOnAnUnknownOneIsRefusedAfterAGoodOne) {
  EXPECT_TRUE(runs_right(split_gemm(GemmMode::list, 5)));
  const GemmTrial trial(split_gemm(GemmMode::list, 5));
  select_device(unknown);
  EXPECT_STREQ(trial.enqueue().message(),
               "device 3 is gfx90a: cohort needs gfx942, gfx950 or gfx1250");
  EXPECT_TRUE(trial.wrote_nothing());
}

// These would expose a stream or a buffer that cohort kept from one device's call to the next.
TEST_F(UnlikeDevices, TheEmulatorKeepsTheirStreamsAndMemoryApart) {
  const GemmTrial trial(split_gemm(GemmMode::ragged_m, 5));
  const support::Graph graph = trial.capture();
  select_device(large);
  EXPECT_STREQ(trial.enqueue().message(), "the launch failed: invalid resource handle");
  const support::DeviceStream stream;
  EXPECT_DEATH(static_cast<void>(trial.operands.call.run(trial.workspace.workspace(), stream)),
               "in no allocation");
  graph.replay(trial.stream);
  EXPECT_TRUE(trial.is_right());
}

TEST_F(UnlikeDevices, TheEmulatorRefusesABadListOfThem) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has not read the list.
  const auto count_with = [](const char* list) {
    setenv("COHORT_EMULATOR_DEVICES", list, 1);
    device_count();
  };
  EXPECT_DEATH(count_with("8,0"), "COHORT_EMULATOR_DEVICES has the entry '0'");
  EXPECT_DEATH(count_with("8,,4"), "COHORT_EMULATOR_DEVICES has the entry ''");
}

}  // namespace
}  // namespace cohort::test
