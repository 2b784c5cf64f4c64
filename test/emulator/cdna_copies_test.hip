// Direct-to-LDS loads.
#include "harness.hpp"

namespace cohort::emulator::test {
namespace {

template <int count>
void wait_for_loads() {
  __builtin_amdgcn_s_waitcnt(0x0f70 | (count & 15) | count >> 4 << 14);
}

void load_dwords(const Counting& data, int offset, int lane) {
  __builtin_amdgcn_raw_ptr_buffer_load_lds(descriptor(data.data(), 1 << 20), lds_at(offset), 4,
                                           4 * lane, offset, 0, 0);
}

TEST(DirectToLds, ArrivesInOrderAndOnlyAtItsWait) {
  const Counting data(64 * 20);
  run(1, 256 * 20, [&](int lane) {
    lds_put(4 * lane, 0);
    for (int load = 0; load < 20; ++load) load_dwords(data, 256 * load, lane);
    wait_for_lds();
    EXPECT_EQ(lds_peek(4 * lane), poison);
    wait_for_loads<18>();
    EXPECT_EQ(lds_get(256 + 4 * lane), 65 + lane);
    EXPECT_EQ(lds_peek(512 + 4 * lane), poison);
    wait_for_loads<0>();
    EXPECT_EQ(lds_get(256 * 19 + 4 * lane), 64 * 19 + 1 + lane);
  });
}

TEST(DirectToLds, WritesLanesSideBySideAndZerosForMaskedOnes) {
  constexpr int bytes = gfx950 ? 16 : 4;
  const Counting data(1024);
  run(1, 2048, [&](int lane) {
    const int voffset = lane % 3 == 0 ? 0x80000000 : (63 - lane) * bytes;
    __builtin_amdgcn_raw_ptr_buffer_load_lds(descriptor(data.data(), 0x7fffffff), lds_at(64), bytes,
                                             voffset, 0, 32, 0);
    __builtin_amdgcn_global_load_lds(global_at(&data[lane]), lds_at(1536), 2, 0, 0);
    wait_for_loads<0>();
    EXPECT_EQ(lds_get(96 + lane * bytes), lane % 3 == 0 ? 0 : (voffset + 32) / 4 + 1);
    EXPECT_EQ(lds_get(1536 + 4 * lane), lane + 1);
  });
}

TEST(DirectToLdsDeathTest, AWhollyMaskedLoadCannotBeCounted) {
  const Counting data(64);
  const auto load = [&](int live_lanes, void (*wait)()) {
    run(1, 512, [&](int lane) {
      load_dwords(data, 0, lane);
      __builtin_amdgcn_raw_ptr_buffer_load_lds(descriptor(data.data(), 256), lds_at(256), 4,
                                               lane < live_lanes ? 0 : 0x80000000, 0, 0, 0);
      wait();
      EXPECT_EQ(lds_get(4 * lane), lane + 1);
    });
  };
  load(1, wait_for_loads<1>);
  load(0, wait_for_loads<0>);
  EXPECT_DEATH(load(0, wait_for_loads<1>), "wholly masked.*disputed");
}

void read_other_waves_load(void (*between)()) {
  const Counting data(128);
  run(2, 512, [&](int thread) {
    load_dwords(data, thread / 64 * 256, thread % 64);
    between();
    EXPECT_EQ(lds_get(4 * (thread ^ 64)), (thread ^ 64) + 1);
  });
}

TEST(DirectToLdsDeathTest, NeedsItsWaitAndThenABarrier) {
  read_other_waves_load([] { wait_for_loads<0>(), __builtin_amdgcn_s_barrier(); });
  read_other_waves_load([] { __syncthreads(); });
  EXPECT_DEATH(read_other_waves_load(barrier), "in flight");
  EXPECT_DEATH(read_other_waves_load([] { wait_for_loads<1>(), barrier(); }), "in flight");
  EXPECT_DEATH(read_other_waves_load([] { barrier(), wait_for_loads<0>(); }), "LDS race");
}

TEST(DirectToLdsDeathTest, MustNotOvertakeReaders) {
  const Counting data(64);
  const auto refill = [&](bool repaired) {
    run(2, 256, [&](int thread) {
      lds_get(0);
      if (repaired) wait_for_lds();
      __builtin_amdgcn_s_barrier();
      if (thread < 64) load_dwords(data, 0, thread);
    });
  };
  refill(true);
  EXPECT_DEATH(refill(false), "writes offset 0, which wave 1 read");
}

TEST(DirectToLdsDeathTest, BoundsAndSizes) {
  const auto load = [](int lds_bytes, int count, int bytes) {
    const Counting data(count);
    run(1, lds_bytes, [&](int lane) {
      __builtin_amdgcn_global_load_lds(global_at(&data[lane]), lds_at(0), bytes, 0, 0);
    });
  };
  load(256, 64, 4);
  EXPECT_DEATH(load(252, 64, 4), "LDS access out of bounds.*lane 63");
  EXPECT_DEATH(load(256, 60, 4), "read out of bounds.*lane 60");
  EXPECT_DEATH(load(1024, 256, gfx950 ? 8 : 16), "does not exist");
}

TEST(BuffersDeathTest, WideStoresTakeNoScalarOffset) {
  const Counting data(8);
  const auto store = [&](int voffset, int soffset) {
    run(1, 0, [&](int) {
      __builtin_amdgcn_raw_buffer_store_b128({}, descriptor(data.data(), 32), voffset, soffset, 0);
    });
  };
  store(16, 0);
  EXPECT_EQ(data[7], 0);
  EXPECT_DEATH(store(0, 16), "hazard");
}

}  // namespace
}  // namespace cohort::emulator::test
