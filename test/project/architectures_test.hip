// One program under several of nvcc's architecture flags. On an H100, each call is right, or is
// refused by a status that names sm_90a. HIGHEST_CODE is 75, 90, or 91 for sm_90a.
#include <gmock/gmock.h>

#include <algorithm>
#include <span>

#include "cohort/grouped_gemm.hpp"
#include "cohort/quantize.hpp"
#include "cohort/routing.hpp"

namespace cohort {
namespace {

constexpr int side = 128;
constexpr int area = side * side;
constexpr float untouched = -1;

struct Tensors {
  alignas(256) bf16 ones[area];
  float late[area];
  float out[area];
  fp8_e4m3 codes[area];
  std::int32_t rows[side];
};

/// Lets the next kernel start, and only then writes what that one reads.
__global__ void release_then_write(float* values) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  for (const auto start = clock64(); clock64() - start < 50'000'000;) __nanosleep(1000);
  for (unsigned i = threadIdx.x; i < area; i += blockDim.x) values[i] = 3;
}

class Architectures : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cudaMallocHost(&data, sizeof *data), cudaSuccess);
    std::ranges::fill(data->ones, bf16(1));
    std::ranges::fill(data->late, 0);
    std::ranges::fill(data->out, untouched);
    for (int i = 0; i < side; ++i) data->rows[i] = side - 1 - i;
  }

  void TearDown() override { EXPECT_EQ(cudaFreeHost(data), cudaSuccess); }

  void expect(const Status& status, int needed_code, int count, float value) const {
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    if (HIGHEST_CODE >= needed_code) {
      EXPECT_STREQ(status.message(), "");
    } else {
      EXPECT_EQ(status.code(), StatusCode::no_device);
      EXPECT_THAT(status.message(), testing::HasSubstr("sm_90a"));
      value = untouched;
    }
    EXPECT_EQ(std::ranges::count(std::span(data->out, count), value), count);
  }

  Tensors* data = nullptr;
};

TEST_F(Architectures, CombineAfterAKernelThatReleasesItEarly) {
  const Combine<float> combine{.e = data->late,
                               .slot_rows = data->rows,
                               .y = data->out,
                               .tokens = side,
                               .top_k = 1,
                               .max_rows = side,
                               .n = side};
  // The first call loads the kernel, which may wait for the device.
  expect(run(combine), 90, area, 0);
  release_then_write<<<1, side>>>(data->late);
  expect(run(combine), 90, area, 3);
}

TEST_F(Architectures, Quantize) {
  std::ranges::fill(data->ones, bf16(448));
  expect(run(Quantize<bf16, fp8_e4m3>{.x = data->ones,
                                      .q = data->codes,
                                      .scales = {data->out, Grouping::per_128},
                                      .rows = side,
                                      .cols = side}),
         91, side, 1);
}

TEST_F(Architectures, Gemm) {
  data->rows[0] = side;
  const GroupedGemm<bf16, float> gemm{.a = data->ones,
                                      .b = data->ones,
                                      .e = data->out,
                                      .row_ends = data->rows,
                                      .groups = 1,
                                      .max_rows = side,
                                      .n = side,
                                      .k = side};
  constexpr Config config{Target::sm_90, 64, 64, 1, 1, 3, Loader::element};
  Workspace workspace{nullptr, workspace_bytes<config>(gemm)};
  ASSERT_EQ(cudaMalloc(&workspace.data, workspace.bytes), cudaSuccess);
  expect(run<config>(gemm, workspace), 91, area, side);
  EXPECT_EQ(cudaFree(workspace.data), cudaSuccess);
}

}  // namespace
}  // namespace cohort
