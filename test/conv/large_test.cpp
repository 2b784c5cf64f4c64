// Problems of a real size. Their results are sampled.
#include "test/conv/harness.hpp"

namespace cohort::test {
namespace {

using ConvLarge = LargeDeviceTest;

TEST_F(ConvLarge, OneImageMayExceedTwoToThe31Elements) {
  const ConvShape shape = square(1, 4, 1, 1, padded(23200, 3, 1));
  EXPECT_TRUE(runs_right({.shape = shape}));
  EXPECT_TRUE(runs_right({.direction = Direction::backward_data, .shape = shape}));
}

TEST_F(ConvLarge, ABatchMayExceedTwoToThe31Elements) {
  const ConvShape shape = square(33, 1, 64, 64, padded(1024, 3, 1));
  EXPECT_TRUE(runs_right({.shape = shape}));
  EXPECT_TRUE(runs_right({.direction = Direction::backward_data, .shape = shape}));
}

TEST_F(ConvLarge, AWeightGradientSeesTheFarEndOfHugeImages) {
  // A sum over all pixels would hide the last few, so x and dy are zero before their last rows.
  for (const ConvShape& shape :
       {square(1, 4, 1, 1, padded(23200, 3, 1)), square(33, 1, 64, 64, padded(1024, 3, 1))}) {
    constexpr std::int64_t rows = 2;
    ConvShape end = shape;
    end.batch = 1;
    end.height.size = rows;
    const ConvTrial small({.direction = Direction::backward_weight, .shape = end});
    ConvTrial huge({.direction = Direction::backward_weight, .shape = shape});
    for (const auto tensor : {&harness::ConvOperands::x, &harness::ConvOperands::y}) {
      support::DeviceBuffer& buffer = (huge.operands.*tensor).buffer;
      const std::vector<std::byte> tail = (small.operands.*tensor).buffer.download();
      buffer.fill(0);
      buffer.write(buffer.bytes() - tail.size(), tail);
    }
    ASSERT_TRUE(huge.enqueue());
    const std::vector<std::byte> dw = huge.result_bits();
    support::copy_to_device(small.operands.w.data(), dw.data(), dw.size());
    EXPECT_TRUE(small.is_right());
  }
}

TEST_F(ConvLarge, AResultMayBeAWindowOfALargerTensor) {
  const ImageStrides window{.batch = 32 * 32 * 512, .channel = 1, .height = 32 * 512, .width = 512};
  const ConvShape shape = square(34, 1, 256, 256, padded(28, 3, 1));
  EXPECT_TRUE(runs_right({.shape = shape, .y_strides = window}));
  EXPECT_TRUE(
      runs_right({.direction = Direction::backward_data, .shape = shape, .x_strides = window}));
}

TEST_F(ConvLarge, ADepthwiseLayerMayHaveAMillionGroups) {
  for (const std::int64_t groups : {65540, 1 << 20}) {
    EXPECT_TRUE(runs_right_in_all_directions({.shape = square(2, groups, 1, 1, padded(7, 3, 1))}));
  }
}

TEST_F(ConvLarge, EveryKernelFillsTheDevice) {
  for (const Direction direction : all_directions) {
    for (const ConvShape& shape :
         {square(48, 1, 128, 256, padded(28, 3, 1, 2)), square(8, 32, 8, 8, padded(40, 3, 1))}) {
      EXPECT_TRUE(
          runs_right_in_every_kernel({.direction = direction, .shape = shape}, usual_terms / 20));
    }
  }
}

}  // namespace
}  // namespace cohort::test
