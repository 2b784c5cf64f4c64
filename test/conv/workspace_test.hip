// Planning is host code, so one build can ask it about every target's largest device.
#include <gtest/gtest.h>

#include <array>
#include <string_view>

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
ConvPlan plan_on(const Device& device, const Conv& conv) {
  using Form = detail::ConvFormOf<Conv>;
  ConvPlan plan{};
  EXPECT_TRUE(detail::with_best(std::type_identity<typename Form::Algorithms>{}, conv,
                                Form::call(conv, device),
                                [&](const auto& algorithm) { return algorithm.plan(plan); }));
  return plan;
}

template <ImageLayout layout>
std::array<ConvPlan, 3> plans_on(const Device& device, const ConvShape& shape) {
  alignas(16) static f16 unread[1];
  return {plan_on(device, ConvForward<f16, layout>{shape, {unread}, {unread}, {unread}}),
          plan_on(device, ConvBackwardData<f16, layout>{shape, {unread}, {unread}, {unread}}),
          plan_on(device, ConvBackwardWeight<f16, layout>{shape, {unread}, {unread}, {unread}})};
}

constexpr Device devices[] = {
    {Target::gfx942, 304}, {Target::gfx950, 256}, {Target::gfx1250, 256}, {Target::sm_90, 132}};

// The benchmark's grouped layers.
TEST(ConvWorkspace, NarrowGroupsNeedLessThan64MiB) {
  constexpr Layer layers[] = {
      {32, 32, 16, 50, 3},      {32, 32, 8, 100, 3},      {32, 32, 8, 200, 3, 2},
      {32, 32, 4, 200, 3},      {128, 32, 4, 56, 3},      {128, 32, 8, 28, 3},
      {128, 32, 8, 56, 3, 2},   {128, 32, 16, 14, 3},     {128, 32, 32, 7, 3},
      {128, 9, 24, 28, 3},      {128, 144, 1, 56, 3},     {128, 96, 1, 112, 3, 2},
      {128, 240, 1, 28, 5},     {128, 96, 1, 56, 7},      {128, 4, 68, 28, 1},
      {8, 32, 4, 56, 3, 1, 16}, {8, 108, 1, 28, 3, 1, 16}};
  for (const Device& device : devices) {
    for (const Layer& layer : layers) {
      for (const ConvPlan& plan : plans_on<ImageLayout::nhwgc>(device, layer.shape())) {
        EXPECT_NE(plan.config.loader, Loader::element);
        EXPECT_LT(plan.workspace_bytes, 64U << 20U)
            << name(device.target) << ", layer " << &layer - layers;
      }
    }
  }
}

TEST(ConvWorkspace, DepthwiseLayersInNgchwAreNotRestaged) {
  for (const auto [groups, size, filter, stride] : {std::array{144, 56, 3, 1},
                                                    {96, 56, 7, 1},
                                                    {1280, 14, 3, 1},
                                                    {240, 28, 5, 2},
                                                    {128, 56, 31, 1}}) {
    const ConvAxis axis{size, filter, stride, 1, filter / 2, filter / 2};
    for (const Device& device : devices) {
      for (const ConvPlan& plan :
           plans_on<ImageLayout::ngchw>(device, {128, groups, 1, 1, {}, axis, axis})) {
        EXPECT_TRUE(std::string_view(plan.algorithm).starts_with("planar") ||
                    std::string_view(plan.algorithm) == "banded")
            << name(device.target) << ", G = " << groups << ": " << plan.algorithm;
        EXPECT_LT(plan.workspace_bytes, 64U << 20U);
      }
    }
  }
}

TEST(ConvWorkspace, ModelsLayersAvoidTheElementLoaderWithinTwiceTheirBytes) {
  const auto layer = [](int groups, int in, int out, int size, int filter, int stride) {
    const int pad = filter == stride ? 0 : filter / 2;
    const ConvAxis axis{size, filter, stride, 1, pad, pad};
    return ConvShape{128, groups, in, out, {}, axis, axis};
  };
  for (const ConvShape& shape :
       {layer(1, 3, 64, 224, 7, 2), layer(1, 3, 32, 224, 3, 2), layer(1, 3, 768, 224, 16, 16),
        layer(1, 3, 8, 224, 11, 1), layer(58, 1, 1, 28, 3, 1), layer(1, 58, 116, 28, 3, 1),
        layer(32, 32, 32, 14, 3, 1), layer(1, 256, 1024, 14, 1, 1)}) {
    const std::int64_t y = output_size(shape, shape.width);
    const std::int64_t values =
        shape.batch * shape.groups *
        ((shape.in_channels * shape.width.size * shape.width.size) + (shape.out_channels * y * y));
    for (const Device& device : devices) {
      for (const auto& plans : {plans_on<ImageLayout::nhwgc>(device, shape),
                                plans_on<ImageLayout::ngchw>(device, shape)}) {
        for (const ConvPlan& plan : plans) {
          SCOPED_TRACE(testing::Message() << name(device.target) << ", C = " << shape.in_channels
                                          << ", K = " << shape.out_channels);
          EXPECT_NE(plan.config.loader, Loader::element);
          EXPECT_LE(plan.workspace_bytes, (64U << 20U) + (2 * sizeof(f16) * values));
        }
      }
    }
  }
}

// Its gradient's partials would leave no room for the copies.
TEST(ConvWorkspace, ALayerOfManyWeightsAvoidsTheElementLoaderToo) {
  const ConvAxis axis{10, 7, 1, 1, 3, 3};
  const ConvShape shape{128, 1, 228, 672, {}, axis, axis};
  constexpr std::size_t values = (128 * 10 * 10 * (228 + 672)) + (228 * 672 * 7 * 7);
  for (const Device& device : devices) {
    for (const auto& plans : {plans_on<ImageLayout::nhwgc>(device, shape),
                              plans_on<ImageLayout::ngchw>(device, shape)}) {
      for (const ConvPlan& plan : plans) {
        EXPECT_NE(plan.config.loader, Loader::element) << name(device.target);
        EXPECT_LE(plan.workspace_bytes, (64U << 20U) + (2 * sizeof(f16) * values))
            << name(device.target);
      }
    }
  }
}

}  // namespace
}  // namespace cohort::test
