// Forward from 16-bit operands into fp32, through the templates themselves.
#include "cohort/grouped_conv.hpp"
#include "instances/conv/typed.hpp"
#include "support/error.hpp"
#include "test/conv/harness.hpp"

namespace cohort::test {
namespace {

/// The fp32 problem has the same values, so its y takes the result and its tolerance applies.
testing::AssertionResult keeps_the_whole_sum(const ConvShape& shape, std::string_view algorithm) {
  const ConvTrial narrow({.type = ElementType::bf16, .shape = shape});
  ConvTrial wide({.type = ElementType::f32, .shape = shape});
  wide.operands.x.upload(narrow.operands.x.download().values());
  wide.operands.w.upload(narrow.operands.w.download().values());
  const ConvForward<bf16, ImageLayout::nhwgc, float> conv{
      .shape = shape,
      .x = precompiled::detail::typed<const bf16>(narrow.operands.call.x),
      .w = precompiled::detail::typed<const bf16>(narrow.operands.call.w),
      .y = precompiled::detail::typed<float>(wide.operands.call.y)};
  ConvPlan chosen{};
  support::check(plan(conv, chosen));
  if (chosen.algorithm != algorithm || chosen.config.loader == Loader::element)
    return testing::AssertionFailure() << "it takes " << harness::describe(chosen);
  const support::DeviceBuffer workspace(chosen.workspace_bytes);
  support::check(run(conv, workspace.workspace(), static_cast<Stream>(wide.stream.handle())));
  return wide.is_right();
}

using ConvFloatResult = DeviceTest;

TEST_F(ConvFloatResult, IsNotRoundedTo16Bits) {
  const std::int64_t batch = support::is_emulator() ? 2 : 40;
  ConvShape transposed = square(batch, 2, 64, 20, padded(5, 3, 1, 2));
  transposed.transposed = true;
  for (const ConvShape& shape :
       {square(batch, 1, 64, 136, padded(9, 3, 1)), square(batch + 1, 1, 72, 27, {9}),
        square(batch, 8, 4, 4, padded(14, 3, 1)), transposed}) {
    EXPECT_TRUE(keeps_the_whole_sum(shape, "implicit GEMM"));
  }
  EXPECT_TRUE(
      keeps_the_whole_sum(square(batch, 1, 3, 32, padded(40, 7, 3, 2)), "restaged implicit GEMM"));
}

}  // namespace
}  // namespace cohort::test
