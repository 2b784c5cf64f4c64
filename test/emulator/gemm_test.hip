// A whole tiled GEMM, for its result and for the emulator's speed.
#include <cstdio>
#include <ctime>
#include <random>

#include "harness.hpp"

namespace cohort::emulator::test {
namespace {

constexpr int size = 512;
constexpr int tile = 128;
constexpr int tile_k = 32;
constexpr int row_bytes = tile_k * 2;
constexpr int threads = 4 * warpSize;
constexpr int groups = warpSize / 16;

using Sum = Vec<float, 16 / groups>;
using Fragment = Vec<std::uint32_t, gfx1250 ? 8 : 2>;

template <class Operand, class Accumulator>
Accumulator multiply(Operand a, Operand b, Accumulator c) {
  using Halves = Vec<_Float16, sizeof a / 2>;
  const auto x = __builtin_bit_cast(Halves, a);
  const auto y = __builtin_bit_cast(Halves, b);
  if constexpr (sizeof a == 32) {
    return __builtin_amdgcn_wmma_f32_16x16x32_f16(false, x, false, y, 0, c, false, false);
  } else {
    return __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, c, 0, 0, 0);
  }
}

// c[n][m] = the sum over k of a[m][k] * b[n][k]. Each of four waves takes 64 x 64 of a tile.
__global__ void gemm(const _Float16* a, const _Float16* b, float* c) {
  const int thread = threadIdx.x;
  const int lane = thread % warpSize;
  const int wave_m = thread / warpSize % 2 * 64 + lane % 16;
  const int wave_n = thread / warpSize / 2 * 64 + lane % 16;
  const auto from_a = descriptor(const_cast<_Float16*>(a) + blockIdx.x * tile * size, 1 << 30);
  const auto from_b = descriptor(const_cast<_Float16*>(b) + blockIdx.y * tile * size, 1 << 30);
  Sum sums[4][4] = {};
  for (int k = 0; k < size; k += tile_k) {
    for (int piece = thread; piece < tile * 4; piece += threads) {
      const int offset = piece / 4 * size * 2 + piece % 4 * 16;
      lds_put(piece * 16, __builtin_amdgcn_raw_buffer_load_b128(from_a, offset, k * 2, 0));
      lds_put(tile * row_bytes + piece * 16,
              __builtin_amdgcn_raw_buffer_load_b128(from_b, offset, k * 2, 0));
    }
    barrier();
    for (int at = lane / 16 * sizeof(Fragment); at < row_bytes; at += groups * sizeof(Fragment)) {
      Fragment x[4];
      Fragment y[4];
      for (int i = 0; i < 4; ++i) {
        x[i] = lds_get<Fragment>((wave_m + 16 * i) * row_bytes + at);
        y[i] = lds_get<Fragment>((tile + wave_n + 16 * i) * row_bytes + at);
      }
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) sums[i][j] = multiply(x[i], y[j], sums[i][j]);
    }
    barrier();
  }
  const int m = blockIdx.x * tile + wave_m / 64 * 64 + lane / 16 * (16 / groups);
  const int n = blockIdx.y * tile + wave_n;
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j)
      global_write(c + (n + 16 * j) * size + m + 16 * i, &sums[i][j], sizeof(Sum));
}

TEST(Gemm, IsExactOnSmallIntegersAndFastEnough) {
  const Buffer<_Float16> a(size * size);
  const Buffer<_Float16> b(size * size);
  const Buffer<float> c(size * size);
  std::vector<int> x(size * size);
  std::vector<int> y(size * size);
  std::minstd_rand random(1);
  for (int index = 0; index < size * size; ++index) {
    a[index] = x[index] = static_cast<int>(random() % 17) - 8;
    b[index] = y[index] = static_cast<int>(random() % 17) - 8;
  }

  // Processor time, so that a busy machine does not fail the test.
  const std::clock_t start = std::clock();
  hipLaunchKernelGGL(gemm, dim3(size / tile, size / tile), threads, 2 * tile * row_bytes, nullptr,
                     a.data(), b.data(), c.data());
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const double gflops = 2e-9 * size * size * size / seconds;
  std::printf("%.2f GFLOP/s\n", gflops);
#if !__has_feature(address_sanitizer) && defined(__OPTIMIZE__)
  EXPECT_GT(gflops, 0.5);
#endif

  for (int index = 0; index < size * size; index += 7) {
    int sum = 0;
    for (int k = 0; k < size; ++k) sum += x[index % size * size + k] * y[index / size * size + k];
    ASSERT_EQ(c[index], sum) << index;
  }
}

}  // namespace
}  // namespace cohort::emulator::test
