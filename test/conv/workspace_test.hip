// Planning is host code, so one build can ask it about every target's largest device.
#include <gtest/gtest.h>

#include "cohort/op/conv/call.hpp"

namespace cohort::test {
namespace {

struct Layer {
  int batch, groups, width, size, filter, stride = 1, frames = 1;

  [[nodiscard]] ConvShape shape() const {
    const ConvAxis axis{size, filter, stride, 1, filter / 2, filter / 2};
    ConvShape result{batch, groups, width, width, {}, axis, axis};
    if (frames > 1) result.depth = {frames, filter, 1, 1, filter / 2, filter / 2};
    return result;
  }
};

template <class Conv>
std::size_t workspace_on(const Device& device, const Conv& conv) {
  using Form = detail::ConvFormOf<Conv>;
  ConvPlan plan{};
  EXPECT_TRUE(detail::with_best(std::type_identity<typename Form::Algorithms>{}, conv,
                                Form::call(conv, device),
                                [&](const auto& algorithm) { return algorithm.plan(plan); }));
  return plan.workspace_bytes;
}

// The benchmark's grouped layers.
TEST(ConvWorkspace, NarrowGroupsNeedLessThan64MiB) {
  constexpr Layer layers[] = {
      {32, 32, 16, 50, 3},      {32, 32, 8, 100, 3},      {32, 32, 8, 200, 3, 2},
      {32, 32, 4, 200, 3},      {128, 32, 4, 56, 3},      {128, 32, 8, 28, 3},
      {128, 32, 8, 56, 3, 2},   {128, 32, 16, 14, 3},     {128, 32, 32, 7, 3},
      {128, 9, 24, 28, 3},      {128, 144, 1, 56, 3},     {128, 96, 1, 112, 3, 2},
      {128, 240, 1, 28, 5},     {128, 96, 1, 56, 7},      {128, 4, 68, 28, 1},
      {8, 32, 4, 56, 3, 1, 16}, {8, 108, 1, 28, 3, 1, 16}};
  constexpr Device devices[] = {
      {Target::gfx942, 304}, {Target::gfx950, 256}, {Target::gfx1250, 256}, {Target::sm_90, 132}};
  alignas(16) f16 unread[1];
  for (const Device& device : devices) {
    for (const Layer& layer : layers) {
      const ConvShape shape = layer.shape();
      for (const std::size_t bytes :
           {workspace_on(device, ConvForward<f16>{shape, {unread}, {unread}, {unread}}),
            workspace_on(device, ConvBackwardData<f16>{shape, {unread}, {unread}, {unread}}),
            workspace_on(device, ConvBackwardWeight<f16>{shape, {unread}, {unread}, {unread}})}) {
        EXPECT_GT(bytes, 0U);
        EXPECT_LT(bytes, 64U << 20U) << name(device.target) << ", layer " << &layer - layers;
      }
    }
  }
}

}  // namespace
}  // namespace cohort::test
