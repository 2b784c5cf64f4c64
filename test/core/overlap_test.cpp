#include "cohort/core/overlap.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <set>

#include "support/random.hpp"

namespace cohort::test {
namespace {

using detail::Footprint;
using detail::overlap;

/// Never dereferenced.
const float* floats_at(std::int64_t index) {
  return reinterpret_cast<const float*>(4096 + (index * 4));
}

struct Listed {
  Footprint footprint;
  std::set<std::int64_t> bytes;
};

Listed random_tensor(support::Random& random) {
  const std::int64_t address = random.between(1000, 1060);
  const std::int64_t element_bytes = std::int64_t{1} << random.between(0, 2);
  Listed tensor{Footprint(reinterpret_cast<const void*>(address), element_bytes), {}};
  for (std::int64_t i = 0; i < element_bytes; ++i) tensor.bytes.insert(address + i);
  for (std::int64_t axes = random.between(0, 4); axes > 0; --axes) {
    const std::int64_t size = random.between(0, 30) == 0 ? 0 : random.between(1, 4);
    const std::int64_t stride = random.between(0, 40);
    tensor.footprint.add_axis(size, stride);
    std::set<std::int64_t> bytes;
    for (std::int64_t i = 0; i < size; ++i) {
      for (const std::int64_t byte : tensor.bytes) {
        bytes.insert(byte + (i * stride * element_bytes));
      }
    }
    tensor.bytes = bytes;
  }
  return tensor;
}

TEST(Overlap, AgreesWithAListOfEveryByte) {
  support::Random random(1);
  int counts[2] = {};
  for (int trial = 0; trial < 20'000; ++trial) {
    const Listed a = random_tensor(random);
    const Listed b = random_tensor(random);
    const bool shared =
        std::ranges::any_of(a.bytes, [&](std::int64_t byte) { return b.bytes.contains(byte); });
    ASSERT_EQ(overlap(a.footprint, b.footprint), shared) << trial;
    ++counts[shared ? 1 : 0];
  }
  EXPECT_GT(std::min(counts[0], counts[1]), 4000);
}

TEST(Overlap, DecidesForSlicesOfALargeArray) {
  // Of a [64, 30, 50, 70, 9, 5, 96] array, each leaves out an index of every axis.
  const auto channels = [](std::int64_t first, std::int64_t count) {
    Footprint slice(floats_at(first), {{count, 1}});
    std::int64_t stride = 96;
    for (const std::int64_t size : {5, 9, 70, 50, 30, 64}) {
      slice.add_axis(size - 1, stride);
      stride *= size;
    }
    return slice;
  };
  EXPECT_FALSE(overlap(channels(0, 32), channels(32, 64)));
  EXPECT_TRUE(overlap(channels(0, 33), channels(32, 64)));
  EXPECT_FALSE(overlap(channels(0, 32), channels((96 * 5 * 9 * 70 * 7) + 32, 64)));
  EXPECT_TRUE(overlap(channels(0, 32), channels((96 * 5 * 9 * 70 * 7) + 33, 64)));
}

TEST(Overlap, GivesUpOnATangleThatWouldTakeYears) {
  // Every stride is 1 more than a multiple of 2^20, so no sum of them is half of that more.
  Footprint tangle(floats_at(0), 4);
  for (const std::int64_t factor : {101, 103, 107, 109, 113, 127, 131}) {
    tangle.add_axis(1000, (factor << 20) + 1);
  }
  EXPECT_FALSE(overlap(tangle, Footprint(floats_at((std::int64_t{400'000} << 20) + (1 << 19)), 4)));
}

TEST(Overlap, TellsTheSameViewFromItsTranspose) {
  const Footprint square(floats_at(0), {{8, 8}, {8, 1}});
  EXPECT_EQ(square, Footprint(floats_at(0), {{1, 99}, {8, 8}, {8, 1}}));
  EXPECT_NE(square, Footprint(floats_at(0), {{8, 1}, {8, 8}}));
}

TEST(Overlap, RefusesByBothNamesButLetsInputsShare) {
  const Footprint first(floats_at(0), {{8, 1}});
  const Footprint second(floats_at(7), {{8, 1}});
  const Footprint apart(floats_at(15), {{8, 1}});
  EXPECT_TRUE(
      detail::check_disjoint({{"y", apart}, {"absent", {}}}, {{"a", first}, {"b", second}}));
  EXPECT_STREQ(detail::check_disjoint({{"y", first}}, {{"w", apart}, {"x", second}}).message(),
               "y = 4096: is written, so it must not overlap x = 4124");
  EXPECT_FALSE(detail::check_disjoint({{"y", first}, {"workspace", second}}, {}));
}

}  // namespace
}  // namespace cohort::test
