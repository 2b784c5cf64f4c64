// The stand-in for HIP's runtime.
#include <sys/resource.h>

#include <array>
#include <thread>

#include "harness.hpp"

namespace cohort::emulator::test {
namespace {

__global__ void add(int* total, int amount) { atomicAdd(total, amount); }

template <int bytes>
__global__ void take(std::array<char, bytes> /*arguments*/) {}

TEST(Runtime, DescribesTheTarget) {
  const int before = compute_units();
  set_compute_units(3);
  hipDeviceProp_t properties;
  ASSERT_EQ(hipGetDeviceProperties(&properties, 0), hipSuccess);
  set_compute_units(before);
  EXPECT_EQ(properties.multiProcessorCount, 3);
  EXPECT_EQ(properties.warpSize, gfx1250 ? 32 : 64);
  EXPECT_TRUE(std::string(properties.gcnArchName)
                  .starts_with(gfx942   ? "gfx942:"
                               : gfx950 ? "gfx950:"
                                        : "gfx1250:"));
  EXPECT_EQ(hipGetDeviceProperties(&properties, 1), hipErrorInvalidDevice);
  EXPECT_EQ(hipGetLastError(), hipErrorInvalidDevice);
  EXPECT_EQ(hipGetLastError(), hipSuccess);
}

TEST(Runtime, EnforcesLaunchLimits) {
  constexpr int lds = gfx942 ? 65536 : gfx950 ? 163840 : 327680;
  const auto launch = [](auto kernel, dim3 grid, dim3 block, int lds_bytes) {
    hipLaunchKernelGGL(kernel, grid, block, lds_bytes, nullptr, {});
    return hipGetLastError();
  };
  EXPECT_EQ(launch(take<4096>, 1, 1024, lds), hipSuccess);
  EXPECT_EQ(launch(take<4097>, 1, 1, 0), hipErrorInvalidValue);
  EXPECT_EQ(launch(take<1>, 1, 1, lds + 1), hipErrorInvalidValue);
  EXPECT_EQ(launch(take<1>, 1, dim3(33, 32), 0), hipErrorInvalidConfiguration);
  EXPECT_EQ(launch(take<1>, 0, 1, 0), hipErrorInvalidConfiguration);
  EXPECT_EQ(launch(take<1>, 1 << 24, 256, 0), hipErrorInvalidConfiguration);
}

TEST(Runtime, RunsEveryThreadOfAThreeDimensionalGridOnce) {
  std::vector<int> visits(2 * 3 * 4 * 5 * 3 * 7);
  const auto body = [&](int) {
    const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    __syncthreads();
    ++visits[((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * 5 + threadIdx.x];
  };
  hipLaunchKernelGGL(lambda_kernel<decltype(body)>, dim3(2, 3, 4), dim3(5, 3, 7), 0, nullptr, body);
  EXPECT_EQ(visits, std::vector(visits.size(), 1));
}

TEST(Memory, RefusesMoreThanThereIs) {
  std::size_t free = 0;
  std::size_t total = 0;
  ASSERT_EQ(hipMemGetInfo(&free, &total), hipSuccess);
  void* pointer = &free;
  EXPECT_EQ(hipMalloc(&pointer, free + 1), hipErrorOutOfMemory);
  EXPECT_EQ(hipMalloc(&pointer, SIZE_MAX), hipErrorOutOfMemory);
  EXPECT_EQ(pointer, nullptr);
  EXPECT_EQ(hipGetLastError(), hipErrorOutOfMemory);
}

long peak_kilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

TEST(Memory, HugeBuffersCostOnlyWhatIsTouched) {
  constexpr std::size_t stride = std::size_t{1} << 29;
  const std::size_t before = memory_bytes();
  const long peak = peak_kilobytes();
  set_memory_bytes(64 * stride);
  {
    const Buffer<char> rows(32 * stride);
    rows[stride + 1] = 1;
    ASSERT_EQ(hipMemset(rows.data(), 0, 32 * stride), hipSuccess);
    run(1, 0, [&](int lane) {
      if (lane < 32) global_write(&rows[lane * stride], &lane, 1);
    });
    char got[32][2];
    ASSERT_EQ(hipMemcpy2D(got, 2, rows.data(), stride, 2, 32, hipMemcpyDeviceToHost), hipSuccess);
    EXPECT_EQ(got[31][0], 31);
    EXPECT_EQ(got[1][1], 0);
  }
  set_memory_bytes(before);
  EXPECT_LT(peak_kilobytes() - peak, 64 << 10);
}

TEST(Memory, CopiesAreChecked) {
  const Buffer<int> data(4);
  int host[5] = {};
  EXPECT_EQ(hipMemcpy(host, data.data(), 16, hipMemcpyDeviceToHost), hipSuccess);
  EXPECT_EQ(host[3], poison);
  EXPECT_EQ(hipMemcpy(host, data.data(), 20, hipMemcpyDeviceToHost), hipErrorInvalidValue);
  EXPECT_EQ(hipMemcpy(host, data.data(), 16, hipMemcpyHostToDevice), hipErrorInvalidValue);
  EXPECT_EQ(hipMemset(&data[1], 0, 16), hipErrorInvalidValue);
  EXPECT_EQ(hipFree(&data[1]), hipErrorInvalidValue);
  EXPECT_EQ(hipGetLastError(), hipErrorInvalidValue);
}

class Capture : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(hipStreamCreate(&stream), hipSuccess); }
  void TearDown() override {
    EXPECT_EQ(hipStreamDestroy(stream), hipSuccess);
    hipGetLastError();
  }

  hipStream_t stream = nullptr;
  hipGraph_t graph = nullptr;
};

TEST_F(Capture, ReplaysWithCopiedArguments) {
  const Counting totals(2);
  ASSERT_EQ(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipSuccess);
  ASSERT_EQ(hipMemsetAsync(&totals[1], 0, 4, stream), hipSuccess);
  for (int index = 0; index < 2; ++index)
    hipLaunchKernelGGL(add, 2, 5, 0, stream, &totals[index], index + 1);
  ASSERT_EQ(hipStreamEndCapture(stream, &graph), hipSuccess);
  EXPECT_EQ(totals[0], 1);
  hipGraphExec_t executable = nullptr;
  ASSERT_EQ(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0), hipSuccess);
  ASSERT_EQ(hipGraphDestroy(graph), hipSuccess);
  for (int replay = 0; replay < 3; ++replay)
    EXPECT_EQ(hipGraphLaunch(executable, stream), hipSuccess);
  EXPECT_EQ(totals[0], 31);
  EXPECT_EQ(totals[1], 20);
  EXPECT_EQ(hipGraphExecDestroy(executable), hipSuccess);
  EXPECT_EQ(hipGraphLaunch(executable, stream), hipErrorInvalidValue);
}

TEST_F(Capture, IsSpoiledByAllocatingSynchronizingOrTheNullStream) {
  const Counting data(1);
  const auto expect_spoiled = [&](auto call, hipError_t error) {
    ASSERT_EQ(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipSuccess);
    EXPECT_EQ(call(), error);
    EXPECT_EQ(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
  };
  void* pointer = nullptr;
  expect_spoiled([&] { return hipMalloc(&pointer, 4); }, hipErrorStreamCaptureUnsupported);
  expect_spoiled([&] { return hipStreamSynchronize(stream); }, hipErrorStreamCaptureUnsupported);
  expect_spoiled(hipDeviceSynchronize, hipErrorStreamCaptureUnsupported);
  expect_spoiled([&] { return hipMemsetAsync(data.data(), 0, 4); }, hipErrorStreamCaptureImplicit);
  EXPECT_EQ(data[0], 1);
}

TEST(Events, MeasureHostTime) {
  hipEvent_t events[2];
  for (hipEvent_t& event : events) ASSERT_EQ(hipEventCreate(&event), hipSuccess);
  float milliseconds = 0;
  EXPECT_EQ(hipEventElapsedTime(&milliseconds, events[0], events[1]), hipErrorInvalidHandle);
  hipGetLastError();
  EXPECT_EQ(hipEventRecord(events[0]), hipSuccess);
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_EQ(hipEventRecord(events[1]), hipSuccess);
  EXPECT_EQ(hipEventElapsedTime(&milliseconds, events[0], events[1]), hipSuccess);
  EXPECT_GE(milliseconds, 2);
  for (hipEvent_t event : events) EXPECT_EQ(hipEventDestroy(event), hipSuccess);
}

TEST(Runtime, HostThreadsLaunchSideBySide) {
  const Counting total(1);
  const auto work = [&](int id) {
    for (int round = 0; round < 50; ++round) {
      const Buffer<int> own(1);
      run(2, 512, [&](int thread) {
        lds_put(4 * thread, id);
        barrier();
        global_write(own.data(), &id, 4);
        atomicAdd(total.data(), lds_get(4 * (thread ^ warpSize)));
      });
    }
  };
  std::thread threads[] = {std::thread(work, 1), std::thread(work, 2), std::thread(work, 4)};
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(total[0], 1 + 7 * 50 * 2 * warpSize);
}

}  // namespace
}  // namespace cohort::emulator::test
