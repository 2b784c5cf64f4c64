// The quantizer in a kernel of a user's own.
#include <gmock/gmock.h>

#include <cstdint>
#include <vector>

#include "cohort/blocks.hpp"
#include "support/device_buffer.hpp"
#include "test/support/device_test.hpp"

namespace cohort::test {
namespace {

/// Each thread's eight values are a group.
struct QuantizeEights {
  using Group = blocks::Packed<float, 8>;

  struct Params {
    const float* x;
    std::int8_t* codes;
    float* scales;
    blocks::Quantizer<std::int8_t> quantizer;
  };

  static constexpr int threads = 64;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const int group = blocks::thread_index();
    const Group x{blocks::load_words<Group::word_count>(params.x + (group * Group::size))};
    const blocks::GroupScale scale = params.quantizer.scale(params.quantizer.amax(x));
    params.quantizer.store_codes(params.codes + (group * Group::size), scale, x);
    params.quantizer.store_scale(params.scales + group, scale);
  }
};

using OwnQuantizer = DeviceTest;

TEST_F(OwnQuantizer, FollowsItsLastValidRecipe) {
  constexpr int groups = QuantizeEights::threads;
  // Each group's amax is 256, so its scale is 4 and every quotient exact.
  std::vector<float> x(std::size_t{8} * groups);
  for (int i = 0; i < 8 * groups; ++i)
    x[i] = static_cast<float>(i % 8 == i / 8 % 8 ? -256 : (i * 37 % 511) - 255);
  const support::DeviceBuffer input(x);
  const support::DeviceBuffer codes(x.size());
  const support::DeviceBuffer scales(groups * sizeof(float));
  QuantizeEights::Params params{input.data<float>(), codes.data<std::int8_t>(),
                                scales.data<float>()};
  ASSERT_TRUE(params.quantizer.set_recipe({.largest_code = 64, .truncate = true}));
  EXPECT_THAT(params.quantizer.set_recipe({.largest_code = 200}).message(),
              testing::HasSubstr("largest_code = 200"));
  ASSERT_TRUE(blocks::launch<QuantizeEights>(params, 1, {}));

  EXPECT_THAT(scales.download<float>(), testing::Each(4.0F));
  const std::vector<std::int8_t> found = codes.download<std::int8_t>();
  for (std::size_t i = 0; i < x.size(); ++i) ASSERT_EQ(found[i], static_cast<int>(x[i]) / 4) << i;
}

}  // namespace
}  // namespace cohort::test
