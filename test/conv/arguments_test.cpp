// The rules on shapes and tensors, which need no device.
#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include "cohort/op/conv/tensors.hpp"

namespace cohort::test {
namespace {

using detail::ImageRole;
using detail::max_extent;
using testing::ElementsAre;
using testing::StartsWith;

/// x is 2x3x5x(7,11,13), y is 2x3x4x(6,9,10).
constexpr ConvShape small{2, 3, 5, 4, {7, 2}, {11, 3}, {13, 4}};

std::string refusal(const Status& status) {
  EXPECT_EQ(status.code(), StatusCode::invalid_argument);
  return status.message();
}

template <class Strides>
std::array<std::int64_t, 6> listed(const Strides& strides) {
  return std::bit_cast<std::array<std::int64_t, 6>>(strides);
}

TEST(ConvShape, C3SizesCountTheDilatedFilter) {
  const ConvShape shape{.height = {.size = 11, .filter = 3, .dilation = 3},
                        .width = {.size = 11, .filter = 1, .dilation = 4}};
  EXPECT_TRUE(check(shape));
  EXPECT_EQ(output_size(shape, shape.height), 5);
  EXPECT_EQ(output_size(shape, shape.width), 11);
  EXPECT_TRUE(check({.width = {.size = 11, .filter = 3, .dilation = 5}}));
  EXPECT_EQ(refusal(check({.width = {.size = 11, .filter = 3, .dilation = 6, .pad_after = 1}})),
            "shape.width.filter = 3: the filter, which spans 13 at dilation 6, must not be larger "
            "than the padded input, 12");
}

TEST(ConvShape, EachFieldHasARange) {
  ConvShape shape;
  std::vector<std::tuple<std::string, std::int64_t*, std::int64_t>> fields{
      {"batch", &shape.batch, 0},
      {"groups", &shape.groups, 1},
      {"in_channels", &shape.in_channels, 1},
      {"out_channels", &shape.out_channels, 1}};
  for (const auto& [name, axis] : {std::pair<std::string, ConvAxis*>{"depth", &shape.depth},
                                   {"height", &shape.height},
                                   {"width", &shape.width}}) {
    fields.insert(fields.end(), {{name + ".size", &axis->size, 1},
                                 {name + ".filter", &axis->filter, 1},
                                 {name + ".stride", &axis->stride, 1},
                                 {name + ".dilation", &axis->dilation, 1},
                                 {name + ".pad_before", &axis->pad_before, 0},
                                 {name + ".pad_after", &axis->pad_after, 0}});
  }
  using Limits = std::numeric_limits<std::int64_t>;
  for (const auto& [name, field, least] : fields) {
    for (const std::int64_t value : {least - 1, max_extent + 1, -Limits::max(), Limits::max()}) {
      *field = value;
      EXPECT_EQ(refusal(check(shape)), "shape." + name + " = " + std::to_string(value) +
                                           ": must be from " + std::to_string(least) +
                                           " to 2147418112");
    }
    *field = least;
    EXPECT_TRUE(check(shape)) << name;
  }
}

TEST(ConvShape, OutputPaddingStaysBelowTheStrideOrTheDilation) {
  const auto transposed = [](ConvAxis axis) { return check({.width = axis, .transposed = true}); };
  EXPECT_TRUE(transposed({.stride = 3, .output_padding = 2}));
  EXPECT_TRUE(transposed({.dilation = 3, .output_padding = 2}));
  EXPECT_THAT(refusal(transposed({.stride = 3, .dilation = 2, .output_padding = 3})),
              StartsWith("shape.width.output_padding = 3: must be from 0 to below the stride, 3"));
  EXPECT_THAT(refusal(transposed({.output_padding = -1})),
              StartsWith("shape.width.output_padding = -1"));
  EXPECT_EQ(refusal(check({.width = {.stride = 2, .output_padding = 1}})),
            "shape.width.output_padding = 1: must be 0 unless the convolution is transposed");
  EXPECT_TRUE(transposed({.size = 2, .filter = 3, .pad_before = 2, .pad_after = 1}));
  EXPECT_THAT(refusal(transposed({.size = 2, .filter = 3, .pad_before = 2, .pad_after = 2})),
              StartsWith("shape.width.pad_before + pad_after = 4: must be below"));
}

TEST(ConvShape, WhatKernelsIndexMustFitAnInt) {
  constexpr std::int64_t root = 1 << 16;
  constexpr ConvAxis longest{max_extent};
  const std::pair<ConvShape, const char*> cases[] = {
      {{.batch = root, .width = {root}}, "shape.batch x the pixels of x = 4294967296: must be at"},
      {{0, 1, 1, 1, longest, longest, longest}, "shape.batch x the pixels of x > "},
      {{.batch = root, .width = {.pad_after = root}}, "shape.batch x the pixels of y = "},
      {{.groups = root, .in_channels = root}, "shape.groups x shape.in_channels = "},
      {{.groups = root, .out_channels = root}, "shape.groups x shape.out_channels = "},
      {{.in_channels = root, .width = {root, root}}, "the filter's taps x shape.in_channels = "},
      {{.width = {.size = max_extent, .pad_after = 1}}, "shape.width's padded size of x = "},
      {{.width = {.size = root, .stride = root}, .transposed = true},
       "shape.width's padded size of y = "},
      {{.depth = {.filter = max_extent, .dilation = max_extent}}, "shape.depth's dilated filter"}};
  for (const auto& [shape, start] : cases) EXPECT_THAT(refusal(check(shape)), StartsWith(start));
  EXPECT_TRUE(check({.groups = max_extent, .width = longest}));
}

TEST(ConvStrides, PackedImagesFollowTheirLayout) {
  const auto x = [](ImageLayout layout) {
    return listed(detail::strides_of(small, ImageRole::x, layout, {}));
  };
  EXPECT_THAT(x(ImageLayout::nhwgc), ElementsAre(15015, 5, 1, 2145, 195, 15));
  EXPECT_THAT(x(ImageLayout::gnhwc), ElementsAre(5005, 10010, 1, 715, 65, 5));
  EXPECT_THAT(x(ImageLayout::ngchw), ElementsAre(15015, 5005, 1001, 143, 13, 1));
  EXPECT_THAT(listed(detail::strides_of(small, ImageRole::y, ImageLayout::nhwgc, {})),
              ElementsAre(6480, 4, 1, 1080, 120, 12));
}

TEST(ConvStrides, TransposingSwapsAFiltersChannelsInMemory) {
  ConvShape shape = small;
  const auto w = [&](FilterLayout layout) { return listed(detail::strides_of(shape, layout, {})); };
  EXPECT_THAT(w(FilterLayout::gkyxc), ElementsAre(480, 120, 1, 60, 20, 5));
  EXPECT_THAT(w(FilterLayout::gkcyx), ElementsAre(480, 120, 24, 12, 4, 1));
  shape.transposed = true;
  EXPECT_THAT(w(FilterLayout::gkyxc), ElementsAre(480, 1, 96, 48, 16, 4));
  EXPECT_THAT(w(FilterLayout::gkcyx), ElementsAre(480, 24, 96, 12, 4, 1));
}

TEST(ConvStrides, AnAxisOfSizeOneHasStrideZero) {
  const ConvShape shape{.in_channels = 2, .width = {3}};
  EXPECT_THAT(listed(detail::strides_of(shape, ImageRole::x, ImageLayout::nhwgc,
                                        ImageStrides{-9, 9, 1, 9, 9, 4})),
              ElementsAre(0, 0, 1, 0, 0, 4));
}

class ConvTensors : public testing::Test {
 protected:
  float memory = 0;
  ConvShape shape{.groups = 8, .in_channels = 2, .out_channels = 2, .width = {4}};
  ConvForward<float> forward{shape, {&memory}, {&memory}, {&memory}};
};

TEST_F(ConvTensors, PointersAreNamedAsInTheirDirection) {
  EXPECT_TRUE(detail::check(forward));
  EXPECT_THAT(refusal(detail::check(ConvForward<float>{shape})), StartsWith("x.data = null: "));
  EXPECT_THAT(refusal(detail::check(ConvBackwardData<float>{shape, {&memory}, {&memory}})),
              StartsWith("dx.data = null: "));
  shape.batch = 0;
  EXPECT_THAT(refusal(detail::check(ConvBackwardWeight<float>{shape})),
              StartsWith("dw.data = null: "));
  EXPECT_TRUE(detail::check(ConvBackwardWeight<float>{.shape = shape, .dw = {&memory}}));
}

TEST_F(ConvTensors, OnlyAnInputMayOverlapItself) {
  forward.x.strides = ImageStrides{};
  forward.y.strides = ImageStrides{.group = 2, .channel = 1, .width = 16};
  EXPECT_TRUE(detail::check(forward));
  forward.y.strides->width = 15;
  EXPECT_THAT(refusal(detail::check(forward)),
              StartsWith("y.strides.width = 15: an output must not overlap itself"));
}

TEST_F(ConvTensors, StridesAreNeitherNegativeNorEndless) {
  forward.w.strides = FilterStrides{.group = -4};
  EXPECT_THAT(refusal(detail::check(forward)), StartsWith("w.strides.group = -4: must be from 0"));
  forward.w.strides = FilterStrides{.out_channel = detail::max_span / 2};
  EXPECT_TRUE(detail::check(forward));
  forward.w.strides->in_channel = detail::max_span / 2;
  EXPECT_THAT(refusal(detail::check(forward)), testing::HasSubstr("must span at most"));
}

TEST_F(ConvTensors, TheMergeFactorDividesTheGroups) {
  forward.num_groups_to_merge = 3;
  EXPECT_EQ(
      refusal(detail::check(forward)),
      "num_groups_to_merge = 3: the number of groups, 8, must be divisible by the merge factor");
  forward.num_groups_to_merge = -2;
  EXPECT_THAT(refusal(detail::check(forward)), StartsWith("num_groups_to_merge = -2: "));
  forward.num_groups_to_merge = 8;
  EXPECT_TRUE(detail::check(forward));
  forward.shape.width = {1 << 28, 1 << 28};
  EXPECT_THAT(refusal(detail::check(forward)), StartsWith("num_groups_to_merge = 8: times a"));
}

}  // namespace
}  // namespace cohort::test
