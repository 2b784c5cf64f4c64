#include "moe/layer.hpp"

#include "test/moe/harness.hpp"

namespace cohort::test {
namespace {

using ExpertLayer = DeviceTest;
using ExpertLayerLarge = LargeDeviceTest;

/// One graph, replayed on even and uneven routing, and twice on each.
void expect_right(const moe::LayerShape& shape) {
  moe::Layer layer(shape, 1);
  const support::DeviceStream stream;
  const support::Graph graph(stream, [&] { layer.enqueue(stream); });
  for (const bool is_uneven : {false, true}) {
    const auto replay = [&] {
      layer.choose(random_choices(shape, 5, is_uneven));
      graph.replay(stream);
      stream.synchronize();
      return layer.y.bytes();
    };
    const std::vector<std::byte> first = replay();
    EXPECT_TRUE(replay() == first);
    const moe::Verification found = verify(layer, 1);
    EXPECT_GT(found.checked, 0);
    EXPECT_EQ(found.first_mismatch, "") << shape.tokens << " tokens, fp8 " << shape.is_fp8;
  }
}

TEST_F(ExpertLayer, AGraphFollowsTheRouting) {
  for (const bool is_fp8 : {false, true}) {
    expect_right({1, 144, 32, 9, 4, is_fp8});
    expect_right({70, 144, 144, 3, 2, is_fp8});
    expect_right({9, 131, 37, 6, 2, is_fp8});
  }
}

TEST_F(ExpertLayerLarge, PrefillAndDecode) {
  for (const bool is_fp8 : {false, true}) {
    expect_right({4099, 2048, 768, 128, 8, is_fp8});
    expect_right({16, 7168, 2048, 32, 8, is_fp8});
  }
}

TEST_F(ExpertLayer, G6NoValidIdGivesZeros) {
  for (const bool is_fp8 : {false, true}) {
    moe::Layer layer({9, 32, 16, 6, 2, is_fp8}, 1);
    layer.choose({std::vector<std::int32_t>(18, -1), std::vector<float>(18, 1)});
    layer.enqueue({});
    support::synchronize();
    EXPECT_THAT(layer.y.bytes(), testing::Each(std::byte{0}));
    EXPECT_TRUE(support::is_poison(layer.activations.bytes()));
    EXPECT_TRUE(support::is_poison(layer.expert_rows.bytes()));
  }
}

TEST_F(ExpertLayer, TheCheckNoticesAWrongStep) {
  for (const bool is_fp8 : {false, true}) {
    moe::Layer layer({4, 32, 16, 3, 2, is_fp8}, 1);
    layer.choose(random_choices(layer.shape, 1));
    layer.enqueue({});
    support::synchronize();
    const auto expect_mismatch = [&](const char* name) {
      EXPECT_THAT(verify(layer, 1).first_mismatch, testing::StartsWith(name));
    };
    ASSERT_EQ(verify(layer, 1).first_mismatch, "");
    // An input that changes makes the step that read it wrong. The earliest is reported.
    layer.weights.upload(random_choices(layer.shape, 2).weights);
    expect_mismatch("y[");
    layer.down.fill_random(9, 0.25);
    expect_mismatch("expert rows[");
    layer.gate_up.fill_random(9, 0.25);
    expect_mismatch("activations[");
    layer.x.fill_random(9);
    expect_mismatch(is_fp8 ? "quantized x[" : "activations[");
    layer.slot_rows.fill(0);
    expect_mismatch("slot_rows[");
  }
}

}  // namespace
}  // namespace cohort::test
