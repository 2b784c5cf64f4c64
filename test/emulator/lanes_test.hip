// Cross-lane operations, atomics and counters, and the real rocPRIM on top.
#include <rocprim/block/block_scan.hpp>
#include <rocprim/warp/warp_reduce.hpp>
#include <rocprim/warp/warp_scan.hpp>

#include "harness.hpp"

namespace cohort::emulator::test {
namespace {

static_assert(ROCPRIM_DETAIL_USE_DPP == 1);

TEST(Lanes, Shuffles) {
  run(2, 0, [](int thread) {
    const int lane = thread % warpSize;
    EXPECT_EQ(__shfl(thread + 0.5, 3, 8), (thread & ~7) + 3.5);
    EXPECT_EQ(__shfl_up(thread, 2, 16), thread % 16 < 2 ? thread : thread - 2);
    EXPECT_EQ(__shfl_down(thread, 5), lane + 5 < warpSize ? thread + 5 : thread);
    EXPECT_EQ(__shfl_xor(thread, 17), thread ^ 17);
    EXPECT_EQ(__builtin_amdgcn_readlane(thread, 30), thread - lane + 30);
    EXPECT_EQ(__builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0)), 0U + lane);
    EXPECT_EQ(__builtin_amdgcn_ds_permute(4 * (lane + 1), lane), (lane + warpSize - 1) % warpSize);
  });
}

TEST(Lanes, InactiveLanesTakeNoPart) {
  run(1, 0, [](int lane) {
    if (lane < 4 || lane >= 12) return;
    EXPECT_EQ(__ballot(lane % 2), 0xaa0U);
    EXPECT_EQ(__builtin_amdgcn_readfirstlane(lane), 4);
    EXPECT_EQ(__builtin_amdgcn_ds_bpermute(4 * (lane + 1), lane), lane == 11 ? 0 : lane + 1);
  });
}

TEST(Lanes, DppAndPermutes) {
  run(1, 0, [](int lane) {
    const auto dpp = [lane](int control, int rows = 15, int banks = 15, bool bound = false) {
      return __builtin_amdgcn_update_dpp(-5, lane, control, rows, banks, bound);
    };
    EXPECT_EQ(dpp(0xb1), lane ^ 1);
    EXPECT_EQ(dpp(0x141), lane ^ 7);
    EXPECT_EQ(dpp(0x113), lane % 16 < 3 ? -5 : lane - 3);
    EXPECT_EQ(dpp(0x113, 15, 15, true), lane % 16 < 3 ? 0 : lane - 3);
    EXPECT_EQ(dpp(0x4e, 2, 4), lane / 4 == 6 ? lane ^ 2 : -5);
    if constexpr (gfx1250) {
      EXPECT_EQ(dpp(0x16f), lane ^ 15);
      EXPECT_EQ(__builtin_amdgcn_permlanex16(0, lane, 0x76543210, 0xfedcba98, true, false),
                lane ^ 16U);
    } else {
      EXPECT_EQ(dpp(0x130), lane == 63 ? -5 : lane + 1);
      EXPECT_EQ(dpp(0x155), (lane & 48) + 5);
    }
    if constexpr (gfx950) {
      const auto rows = __builtin_amdgcn_permlane16_swap(lane / 16, 10 + lane / 16, false, false);
      const auto halves = __builtin_amdgcn_permlane32_swap(lane / 16, 10 + lane / 16, false, false);
      constexpr unsigned expected[4][4] = {
          {0, 10, 2, 12}, {1, 11, 3, 13}, {0, 1, 10, 11}, {2, 3, 12, 13}};
      const unsigned got[] = {rows[0], rows[1], halves[0], halves[1]};
      for (int index = 0; index < 4; ++index) EXPECT_EQ(got[index], expected[index][lane / 16]);
    }
  });
}

TEST(LanesDeathTest, UnverifiedDppAborts) {
  const auto body = [](int lane) {
    __builtin_amdgcn_mov_dpp(lane, gfx1250 ? 0x151 : 0x161, 15, 15, true);
  };
  EXPECT_DEATH(run(1, 0, body), "absent or unverified");
}

TEST(AtomicsDeathTest, AddUpAndStayInBounds) {
  const Counting data(3);
  const Buffer<Vec<short, 2>> pair(1);
  pair[0] = 0;
  run(2, 0, [&](int thread) {
    atomicAdd(&data[0], 2);
    atomicMax(&data[1], thread);
    atomicCAS(&data[2], 3, 77);
    __builtin_amdgcn_global_atomic_fadd_v2bf16(global_at(pair.data()),
                                               Vec<short, 2>{0x3f80, 0x4000});
  });
  EXPECT_EQ(std::vector(&data[0], &data[3]), (std::vector{1 + 4 * warpSize, 2 * warpSize - 1, 77}));
  EXPECT_EQ(__builtin_bit_cast(unsigned, pair[0]), gfx1250 ? 0x43004280U : 0x43804300U);
  EXPECT_DEATH(run(1, 0, [&](int) { atomicAdd(&data[3], 1); }), "out of bounds");
}

int value_of(int thread) { return thread * thread % 101; }

int sum_of(int first, int count) {
  int sum = 0;
  for (int thread = first; thread < first + count; ++thread) sum += value_of(thread);
  return sum;
}

template <int width>
void reduce_and_scan(int thread) {
  const int first = thread / width * width;
  int got = 0;
  typename rocprim::warp_reduce<int, width, true>::storage_type for_reduce;
  rocprim::warp_reduce<int, width, true>().reduce(value_of(thread), got, for_reduce);
  EXPECT_EQ(got, sum_of(first, width)) << width;
  typename rocprim::warp_scan<int, width>::storage_type for_scan;
  rocprim::warp_scan<int, width>().inclusive_scan(value_of(thread), got, for_scan);
  EXPECT_EQ(got, sum_of(first, thread - first + 1)) << width;
  if constexpr (width < warpSize) reduce_and_scan<2 * width>(thread);
}

TEST(Rocprim, WarpReduceAndScanAtEveryWidth) { run(2, 0, reduce_and_scan<2>); }

TEST(Rocprim, BlockScan) {
  using Scan = rocprim::block_scan<int, 256>;
  run(256 / warpSize, 0, [](int thread) {
    int before = 0;
    int total = 0;
    Scan().exclusive_scan(value_of(thread), before, 0, total);
    EXPECT_EQ(before, sum_of(0, thread));
    EXPECT_EQ(total, sum_of(0, 256));
  });
}

TEST(Counters, GlobalBytesLeaveOutMaskedLanes) {
  const Counting data(64);
  start_counting();
  run(1, 0, [&](int lane) {
    __builtin_amdgcn_raw_buffer_load_b64(descriptor(data.data(), 80), 8 * lane, 0, 0);
    global_write(&data[lane], &lane, 4);
  });
  const Counters counters = stop_counting();
  EXPECT_EQ(counters.global_bytes_read, 80U);
  EXPECT_EQ(counters.global_bytes_written, 4U * warpSize);
}

// Blocks 0 and 8 share a die. Each block reads 16 common bytes twice, and 16 of its own.
__global__ void read_own_and_common(const int* data) {
  Vec<int, 4> values;
  for (const unsigned place : {0U, 0U, 4 * (blockIdx.x + 1)})
    global_read(&values, data + place, 16);
}

TEST(Counters, RepeatedBytesCountOnceInAllAndOnceForEachDie) {
  const Counting data(64);
  start_counting();
  hipLaunchKernelGGL(read_own_and_common, 9, 1, 0, nullptr, data.data());
  const Counters counters = stop_counting();
  EXPECT_EQ(counters.global_bytes_read, 9U * 48);
  EXPECT_EQ(counters.distinct_bytes_read, 16U * (9 + 1));
  EXPECT_EQ(counters.die_bytes_read, 16U * (9 + 8));
}

// A lane reads 16-byte chunk lane / side of row lane % side, as for a matrix operand.
TEST(Counters, BankConflictsOfKnownLayouts) {
  struct Case {
    int pitch;
    int (*swizzle)(int row);
    int degree[3][2];  // gfx942, gfx950 and gfx1250, each at sides 16 and 32.
  };
  const Case cases[] = {
      {128, [](int) { return 0; }, {{4, 8}, {4, 8}, {8, 8}}},
      {144, [](int) { return 0; }, {{2, 1}, {2, 1}, {1, 1}}},
      {160, [](int) { return 0; }, {{1, 2}, {1, 2}, {2, 2}}},
      {128, [](int row) { return row % 8; }, {{1, 1}, {1, 2}, {2, 2}}},
      {128, [](int row) { return row / 2 % 8; }, {{2, 2}, {1, 1}, {1, 1}}},
  };
  for (const Case& layout : cases) {
    for (const int side : {16, 32}) {
      start_counting();
      run(1, 8192, [&](int lane) {
        const int row = lane % side;
        lds_get<Vec<int, 4>>(row * layout.pitch + 16 * (lane / side ^ layout.swizzle(row)));
      });
      const Counters counters = stop_counting();
      const unsigned phases = gfx1250 ? 2 : gfx950 ? 4 : 8;
      const int degree = layout.degree[gfx1250 ? 2 : gfx950][side / 32];
      EXPECT_EQ(counters.lds_reads, 1U);
      EXPECT_EQ(counters.lds_assumed, gfx1250 ? 1U : 0U);
      EXPECT_EQ(counters.lds_read_conflicts, phases * (degree - 1));
    }
  }
}

}  // namespace
}  // namespace cohort::emulator::test
