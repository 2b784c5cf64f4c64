// Broken kernels that every target must catch, each beside its repair.
#include <algorithm>
#include <numeric>
#include <set>

#include "harness.hpp"

namespace cohort::emulator::test {
namespace {

TEST(Lds, StartsPoisonedInEveryBlock) {
  const auto body = [](int lane) {
    EXPECT_TRUE(isnan(lds_get<float>(4 * lane)));
    lds_put(4 * lane, 1.0F);
    EXPECT_EQ(lds_get<float>(4 * lane), 1.0F);
  };
  run(1, 256, body, 3);
}

// Each thread reads what its partner wrote.
void swap_through_lds(int distance, void (*between)()) {
  run(2, 512, [=](int thread) {
    lds_put(4 * thread, thread);
    between();
    EXPECT_EQ(lds_get(4 * (thread ^ distance)), thread ^ distance);
  });
}

TEST(LdsDeathTest, AnotherWavesWriteNeedsItsWaitAndABarrier) {
  swap_through_lds(warpSize, barrier);
  swap_through_lds(warpSize, [] { __syncthreads(); });
  EXPECT_DEATH(swap_through_lds(warpSize, wait_for_lds), "LDS race");
  EXPECT_DEATH(swap_through_lds(warpSize, [] { __builtin_amdgcn_s_barrier(); }),
               "which wave . wrote");
  const auto too_late = [] {
    __builtin_amdgcn_s_barrier();
    wait_for_lds();
  };
  EXPECT_DEATH(swap_through_lds(warpSize, too_late), "which wave . wrote");
}

TEST(LdsDeathTest, AnotherLanesWriteNeedsAWaveBarrier) {
  swap_through_lds(1, [] { __builtin_amdgcn_wave_barrier(); });
  EXPECT_DEATH(swap_through_lds(1, [] {}), "another lane of its wave");
}

TEST(LdsDeathTest, RefillingNeedsABarrierInAnyWaveOrder) {
  const auto loop = [](bool repaired) {
    run(2, 512, [=](int thread) {
      for (int round = 0; round < 2; ++round) {
        lds_put(4 * thread, round);
        barrier();
        EXPECT_EQ(lds_get(4 * (thread ^ warpSize)), round);
        if (repaired) barrier();
      }
    });
  };
  loop(true);
  for (int seed = 0; seed < 4; ++seed) EXPECT_DEATH((set_seed(seed), loop(false)), "LDS race");
}

TEST(Lds, WavesMayShareADword) {
  run(4, 4, [](int thread) {
    const int wave = thread / warpSize;
    for (int round = 0; round < 3; ++round) {
      if (thread % warpSize == 0) lds_put<char>(wave, wave + round);
      barrier();
      EXPECT_EQ(lds_get(0), 0x03020100 + round * 0x01010101);
      barrier();
    }
  });
}

TEST(LdsDeathTest, BoundsAndAlignment) {
  const auto read_at = [](int offset) { run(1, 100, [=](int) { lds_get(offset); }); };
  read_at(96);
  EXPECT_DEATH(
      read_at(100),
      "LDS access out of bounds: 4 bytes at offset 100 of 100.*in kernel .*lambda_kernel.*lane 0");
  EXPECT_DEATH(read_at(-4), "LDS access out of bounds");
  EXPECT_DEATH(read_at(2), "misaligned LDS access");
  EXPECT_DEATH(run(1, 128, [](int) { lds_peek(128); }), "invalid memory access.*lane 0");
}

TEST(GlobalDeathTest, BoundsAndAlignment) {
  const Buffer<char> bytes(100);
  const auto write_at = [](void* address) {
    run(1, 0, [=](int lane) { global_write(address, &lane, 4); });
  };
  write_at(&bytes[96]);
  EXPECT_DEATH(write_at(&bytes[100]), "write out of bounds: 4 bytes at offset 100 of .* 100");
  EXPECT_DEATH(write_at(&bytes[-4]), "at offset -4");
  EXPECT_DEATH(write_at(&bytes[2]), "misaligned global access");
  int on_host = 0;
  EXPECT_DEATH(write_at(&on_host), "in no allocation");
  void* freed = nullptr;
  ASSERT_EQ(hipMalloc(&freed, 4), hipSuccess);
  write_at(freed);
  ASSERT_EQ(hipFree(freed), hipSuccess);
  EXPECT_DEATH(write_at(freed), "out of bounds");
}

struct Shape {
  int rows;
};

template <class T, Shape shape>
__global__ void store_plainly(T* data, int index) {
  if (blockIdx.x == 2 && threadIdx.x == warpSize + 5) data[index] = shape.rows;
}

void store_in_new_buffer(int count, int index) {
  const Buffer<int> buffer(count);
  const auto kernel = store_plainly<int, Shape{7}>;
  hipLaunchKernelGGL(kernel, 3, 2 * warpSize, 0, nullptr, buffer.data(), index);
}

TEST(GlobalDeathTest, PlainPointersMeetGuardsThatNameTheKernelAndLane) {
  store_in_new_buffer(64, 63);
  EXPECT_DEATH(store_in_new_buffer(64, 64),
               "invalid memory access.*store_plainly<int, .*Shape.7.>.*"
               "block \\(2, 0, 0\\), wave 1, lane 5");
  // Short of a guard page, it is found by hipFree, or at once by AddressSanitizer.
  EXPECT_DEATH(store_in_new_buffer(10, 10), "wrote out of bounds, at offset 40|use-after-poison");
  EXPECT_DEATH(store_in_new_buffer(10, -1), "wrote out of bounds, at offset -4|use-after-poison");
}

TEST(KernelDeathTest, ATrapNamesItsLane) {
  EXPECT_DEATH(run(1, 0,
                   [](int lane) {
                     if (lane == 9) __builtin_trap();
                   }),
               "trap.*lane 9");
}

#if __has_feature(address_sanitizer)
TEST(SanitizerDeathTest, SeesALanesOwnMistakesAfterASwitchOfFibers) {
  const auto index_and_shift = [](int index, int shift) {
    run(2, 0, [=](int) {
      int registers[4] = {};
      const volatile int* at = registers;
      barrier();
      EXPECT_EQ(at[index] << shift, 0);
    });
  };
  index_and_shift(3, 31);
  EXPECT_DEATH(index_and_shift(4, 0), "stack-buffer-overflow|insufficient space");
  EXPECT_DEATH(index_and_shift(0, 32), "shift exponent 32 is too large");
}
#endif

TEST(Buffers, LanesOutOfRangeReadZerosAndStoreNothing) {
  const Counting data(8);
  run(1, 0, [&](int lane) {
    EXPECT_EQ(__builtin_amdgcn_raw_buffer_load_b32(descriptor(data.data(), 16), 4 * lane, 0, 0),
              lane < 4 ? lane + 1U : 0U);
    const auto huge = descriptor(data.data(), 0x7fffffff);
    __builtin_amdgcn_raw_buffer_store_b32(99, huge, lane == 0 ? 4 : 0x80000000, 16, 0);
  });
  EXPECT_EQ(std::vector(&data[0], &data[8]), (std::vector{1, 2, 3, 4, 5, 99, 7, 8}));
}

TEST(BuffersDeathTest, BoundsAndDisputedCases) {
  const Counting data(8);
  const auto load = [&](std::int64_t records, int voffset, int soffset) {
    Vec<unsigned, 2> got;
    run(1, 0, [&](int) {
      got = __builtin_amdgcn_raw_buffer_load_b64(descriptor(data.data(), records), voffset, soffset,
                                                 0);
    });
    return std::pair(static_cast<int>(got[0]), static_cast<int>(got[1]));
  };
  EXPECT_EQ(load(1000, 16, 8), std::pair(7, 8));
  EXPECT_DEATH(load(1000, 32, 0), "read out of bounds");
  EXPECT_DEATH(load(32, 2, 0), "misaligned");
  EXPECT_DEATH(load(14, 8, 0), "disputed");
  if constexpr (gfx1250) {
    EXPECT_DEATH(load(12, 8, 0), "disputed");
    EXPECT_EQ(load(16, 8, 8), std::pair(0, 0));
  } else {
    EXPECT_EQ(load(12, 8, 0), std::pair(3, 0));
    EXPECT_DEATH(load(16, 8, 8), "disputed.*soffset");
    EXPECT_DEATH(load(std::int64_t{1} << 32, 0, 0), "does not fit");
  }
}

void multiply_zeros() {
  if constexpr (gfx1250) {
    __builtin_amdgcn_wmma_f32_16x16x4_f32(false, {}, false, {}, 0, {}, false, false);
  } else {
    __builtin_amdgcn_mfma_f32_16x16x4f32(0, 0, {}, 0, 0, 0);
  }
}

void call_in_first(int threads, void (*step)()) {
  run(2, 0, [=](int thread) {
    if (thread < threads) step();
  });
}

TEST(DivergenceDeathTest, Barriers) {
  call_in_first(2 * warpSize, barrier);
  EXPECT_DEATH(call_in_first(warpSize + 7, barrier), "divergent barrier.*wave 1, lane 7");
  EXPECT_DEATH(call_in_first(warpSize, barrier), "wave 0 waits for this wave.*wave 1");
  const auto two_barriers = [](int lane) {
    if (lane < 3) __syncthreads();
    if (lane >= 3) __syncthreads();
  };
  EXPECT_DEATH(run(1, 0, two_barriers), "divergent barrier.*is at barrier.*lane 3");
}

TEST(DivergenceDeathTest, MatrixInstructions) {
  call_in_first(warpSize, multiply_zeros);
  EXPECT_DEATH(call_in_first(20, multiply_zeros), "divergent matrix instruction.*wave 0, lane 20");
}

TEST(DivergenceDeathTest, CrossLaneOperationsInAnUnknownOrder) {
  const auto vote = [](bool repaired) {
    run(1, 0, [=](int lane) {
      if (lane < 3) EXPECT_EQ(__ballot(1), 7U);
      if (repaired) barrier();
      EXPECT_EQ(__builtin_amdgcn_readfirstlane(lane), 0);
    });
  };
  vote(true);
  EXPECT_DEATH(vote(false), "divergent cross-lane operations");
}

TEST(TargetDeathTest, ForeignBuiltinsAbort) {
  const auto foreign = [](int) {
    if constexpr (gfx950) {
      __builtin_amdgcn_s_wait_tensorcnt(0);
    } else {
      __builtin_amdgcn_mfma_f32_16x16x32_f16({}, {}, {}, 0, 0, 0);
    }
  };
  EXPECT_DEATH(run(1, 0, foreign), "does not exist on gfx");
}

std::vector<int> order_of_waves(std::uint64_t with_seed) {
  const std::uint64_t before = seed();
  set_seed(with_seed);
  std::vector<int> order;
  const auto body = [&](int thread) {
    if (thread % warpSize == 0) order.push_back(blockIdx.x * 4 + thread / warpSize);
  };
  run(4, 0, body, 6);
  set_seed(before);
  return order;
}

TEST(Seed, DecidesTheOrderOfBlocksAndWaves) {
  std::vector<int> all(24);
  std::iota(all.begin(), all.end(), 0);
  std::set<int> first_blocks;
  std::set<int> first_waves;
  for (int seed = 0; seed < 32; ++seed) {
    const std::vector<int> order = order_of_waves(seed);
    EXPECT_EQ(order, order_of_waves(seed));
    EXPECT_TRUE(std::ranges::is_permutation(order, all));
    first_blocks.insert(order[0] / 4);
    first_waves.insert(order[0] % 4);
  }
  EXPECT_GE(first_blocks.size(), 4U);
  EXPECT_EQ(first_waves.size(), 4U);
}

}  // namespace
}  // namespace cohort::emulator::test
