// The tensor data mover, asynchronous copies and split barriers.
#include "harness.hpp"

namespace cohort::emulator::test {
namespace {

using Group0 = Vec<int, 4>;
using Group1 = Vec<int, 8>;

Group0 addresses(int lds, const void* global) {
  const auto address = reinterpret_cast<std::uintptr_t>(global);
  return {1, lds, static_cast<int>(address), static_cast<int>(address >> 32 | 0x80000000)};
}

// A tile of dwords, in a tensor with this much left of it.
Group1 shape(int columns, int rows, int columns_left, int rows_left, int pitch) {
  return {2 << 16, columns_left << 16, rows_left << 16, columns << 16, rows, pitch, 0, 0};
}

void load_row(int lds, const int* from) {
  __builtin_amdgcn_tensor_load_to_lds_d2(addresses(lds, from), shape(32, 1, 32, 1, 32), 0);
}

// bf16, 64 x 32, with 100 columns and 70 rows left, pitch 7168, 16 bytes of pad for every 128.
TEST(Tdm, KnownDescriptor) {
  const Buffer<short> data(31 * 7168 + 64);
  for (int index = 0; index < 31 * 7168 + 64; ++index) data[index] = index % 30011;
  run(1, 0x400 + 32 * 144, [&](int row) {
    const Group1 g1 = {0x7110000, 0x640000, 0x460000, 0x400000, 0x20, 0x1c00, 0, 0};
    lds_put(0x400 + row * 144 + 128, 42);
    __builtin_amdgcn_tensor_load_to_lds_d2(addresses(0x400, data.data()), g1, 0);
    __builtin_amdgcn_s_wait_tensorcnt(0);
    for (int column = 0; column < 64; ++column)
      EXPECT_EQ(lds_get<short>(0x400 + row * 144 + 2 * column), data[row * 7168 + column]);
    EXPECT_EQ(lds_get(0x400 + row * 144 + 128), 42);
  });
}

TEST(Tdm, LoadsZerosOutsideTheTensorAndStoresNothingThere) {
  const Counting from(25);
  const Counting to(32);
  run(1, 128, [&](int lane) {
    __builtin_amdgcn_tensor_load_to_lds_d2(addresses(0, from.data()), shape(8, 4, 5, 3, 10), 0);
    __builtin_amdgcn_s_wait_tensorcnt(0);
    EXPECT_EQ(lds_get(4 * lane), lane % 8 < 5 && lane < 24 ? lane / 8 * 10 + lane % 8 + 1 : 0);
    __builtin_amdgcn_tensor_store_from_lds_d2(addresses(0, to.data()), shape(8, 4, 2, 2, 16), 0);
    EXPECT_EQ(to[16], poison);
    __builtin_amdgcn_s_wait_tensorcnt(0);
    EXPECT_EQ(to[lane], lane % 16 < 2 ? lane / 16 * 10 + lane % 16 + 1 : lane + 1);
  });
}

TEST(Tdm, ThreeDimensionsAndGather) {
  const Counting data(400);
  run(1, 256, [&](int lane) {
    Group1 box = shape(4, 2 | 4 << 16, 4, 2, 10);
    box[6] = 100 << 16;
    __builtin_amdgcn_tensor_load_to_lds(addresses(0, data.data()), box, Group0{3}, {}, 0);
    Group0 gather = addresses(128, data.data());
    gather[0] |= 0xc0000000;
    const Group0 rows = {1, 4, 4, 9};
    __builtin_amdgcn_tensor_load_to_lds(gather, shape(8, 4, 8, 9, 10), rows, {}, 0);
    __builtin_amdgcn_s_wait_tensorcnt(0);
    EXPECT_EQ(lds_get(4 * lane), lane < 24 ? lane / 8 * 100 + lane / 4 % 2 * 10 + lane % 4 + 1 : 0);
    EXPECT_EQ(lds_get(128 + 4 * lane), lane < 24 ? rows[lane / 8] * 10 + lane % 8 + 1 : 0);
  });
}

TEST(Tdm, ArrivesInOrderAndOnlyAtItsWait) {
  const Counting data(64);
  run(1, 256, [&](int lane) {
    lds_put(4 * lane, 0);
    wait_for_lds();
    if (lane == 0) load_row(0, &data[0]);
    if (lane == 0) load_row(128, &data[32]);
    __syncthreads();
    EXPECT_EQ(lds_peek(4 * lane), poison);
    __builtin_amdgcn_s_wait_tensorcnt(1);
    EXPECT_EQ(lds_get(4 * lane), lane + 1);
    EXPECT_EQ(lds_peek(128 + 4 * lane), poison);
  });
}

TEST(TdmDeathTest, NeedsItsWaitAndThenABarrier) {
  const Counting data(32);
  const auto consume = [&](void (*between)()) {
    run(2, 128, [&](int thread) {
      if (thread < 32) load_row(0, data.data());
      between();
      EXPECT_EQ(lds_get(0), 1);
    });
  };
  consume([] { __builtin_amdgcn_s_wait_tensorcnt(0), __builtin_amdgcn_s_barrier(); });
  EXPECT_DEATH(consume([] { __syncthreads(); }), "in flight");
  EXPECT_DEATH(consume([] { barrier(), __builtin_amdgcn_s_wait_tensorcnt(0); }), "LDS race");
}

TEST(TdmDeathTest, NeedsTheWavesOwnLdsAccessesDrained) {
  const Counting data(32);
  const auto refill = [&](bool repaired) {
    run(1, 128, [&](int) {
      lds_get(0);
      if (repaired) wait_for_lds();
      load_row(0, data.data());
    });
  };
  refill(true);
  EXPECT_DEATH(refill(false), "before s_wait_dscnt");
}

TEST(TdmDeathTest, AtMostThreeInFlight) {
  const Counting data(32);
  const auto issue = [&](int count) {
    run(1, 512, [&](int) {
      for (int index = 0; index < count; ++index) load_row(128 * index, data.data());
    });
  };
  issue(3);
  EXPECT_DEATH(issue(4), "more than 3 TDM operations");
}

TEST(TdmDeathTest, BadDescriptors) {
  const Counting data(32);
  const auto load = [](Group0 g0, Group1 g1, int lds_bytes = 128) {
    run(1, lds_bytes, [&](int) { __builtin_amdgcn_tensor_load_to_lds_d2(g0, g1, 0); });
  };
  const Group0 g0 = addresses(0, data.data());
  const Group1 g1 = shape(16, 2, 16, 2, 16);
  load(g0, g1);
  load(addresses(0, nullptr), shape(16, 2, 0, 0, 16));
  EXPECT_DEATH(load(g0, g1, 124), "LDS access out of bounds");
  EXPECT_DEATH(load(g0, shape(16, 2, 16, 2, 17)), "read out of bounds");
  EXPECT_DEATH(load(g0 & Group0{-1, -1, -1, 0xffffff}, g1), "malformed");
  EXPECT_DEATH(load(g0, g1 | Group1{1 << 20}), "unpredictable");
  EXPECT_DEATH(load(g0, g1 | Group1{1}), "may hang");
  EXPECT_DEATH(load(g0, shape(128, 128, 0, 0, 0), 64 << 10), "deadlocked");
  EXPECT_DEATH(run(1, 128, [&](int lane) { load_row(0, &data[lane]); }), "must be uniform");
}

TEST(AsyncCopyDeathTest, ArrivesOnlyAtAWaitForAll) {
  const Counting from(132);
  const Counting to(32);
  const auto copy = [&](void (*wait)()) {
    run(1, 528, [&](int lane) {
      const int at = 16 * (31 - lane);
      __builtin_amdgcn_global_load_async_to_lds_b128(global_at(&from[4 * lane]), lds_at(at), 16, 0);
      wait();
      EXPECT_EQ(lds_get(at + 16), 4 * lane + 5);
      __builtin_amdgcn_global_store_async_from_lds_b32(global_at(&to[lane]), lds_at(at + 16), 0, 0);
    });
  };
  copy([] { __builtin_amdgcn_s_wait_asynccnt(0); });
  EXPECT_EQ(to[31], 129);
  EXPECT_DEATH(copy(barrier), "in flight");
  EXPECT_DEATH(copy([] { __builtin_amdgcn_s_wait_asynccnt(1); }), "unverified");
  const auto one_byte = [&](int) {
    __builtin_amdgcn_global_load_async_to_lds_b8(global_at(from.data()), lds_at(0), 0, 0);
  };
  EXPECT_DEATH(run(1, 4, one_byte), "disputed");
}

TEST(SplitBarrierDeathTest, PublishesWhatCameBeforeTheSignal) {
  const auto swap = [](bool repaired) {
    run(2, 256, [=](int thread) {
      lds_put(4 * thread, thread);
      if (repaired) wait_for_lds();
      __builtin_amdgcn_s_barrier_signal(-1);
      wait_for_lds();
      __builtin_amdgcn_s_barrier_wait(-1);
      EXPECT_EQ(lds_get(4 * (thread ^ 32)), thread ^ 32);
    });
  };
  swap(true);
  EXPECT_DEATH(swap(false), "LDS race");
}

}  // namespace
}  // namespace cohort::emulator::test
