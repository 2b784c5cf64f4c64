// Functors on the results of forward and backward-data, through the templates themselves.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "cohort/grouped_conv.hpp"
#include "instances/conv/typed.hpp"
#include "support/error.hpp"
#include "support/random.hpp"
#include "test/conv/harness.hpp"
#include "test/conv/random_problem.hpp"

namespace cohort::test {
namespace {

using support::ReferenceSum;

enum class Effect : std::uint8_t { identity, relu, gelu, silu, position };

/// One type for every effect, so that the kernels are compiled once.
struct Functor {
  COHORT_DEVICE float operator()(float value, ConvPosition at) const {
    switch (effect) {
      case Effect::identity:
        return BiasResidualActivation<f16>{.bias = bias, .residual = residual}(value, at);
      case Effect::relu:
        return BiasResidualActivation<f16, Relu>{.bias = bias, .residual = residual}(value, at);
      case Effect::gelu:
        return BiasResidualActivation<f16, Gelu>{.bias = bias, .residual = residual}(value, at);
      case Effect::silu:
        return BiasResidualActivation<f16, Silu>{.bias = bias, .residual = residual}(value, at);
      default:
        return value + static_cast<float>(mark(at));
    }
  }

  COHORT_HOST_DEVICE static int mark(ConvPosition at) {
    return ((at.batch * 3) + (at.channel * 5) + (at.depth * 7) + (at.height * 11) +
            (at.width * 13) + static_cast<int>(at.offset)) %
           61;
  }

  Effect effect;
  const f16* bias;
  const f16* residual;
};

void activate(Effect effect, ReferenceSum& sum) {
  const double x = sum.value;
  if (effect == Effect::relu) sum.value = std::max(x, 0.0);
  if (effect == Effect::gelu) sum.value = x * std::erfc(-x / std::numbers::sqrt2) / 2;
  if (effect == Effect::silu) sum.value = x / (1 + std::exp(-x));
  // These have slopes of up to 1.13, and a few fp32 roundings of their own.
  if (effect == Effect::gelu || effect == Effect::silu) sum.magnitude = (2 * sum.magnitude) + 1;
}

template <class Conv>
void launch(const Conv& conv, const ConvTrial& trial, const Functor& functor) {
  const support::DeviceBuffer workspace(workspace_bytes(conv));
  support::check(
      run(conv, workspace.workspace(), static_cast<Stream>(trial.stream.handle()), functor));
  trial.stream.synchronize();
}

struct Terms {
  bool bias;
  bool residual;
  /// The residual is the result's own memory.
  bool in_place = false;
};

testing::AssertionResult applies(Effect effect, Terms terms, const ConvProblem& problem,
                                 std::int64_t nonfinite_values = 0) {
  ConvTrial trial(problem);
  ConvTrial::spoil(*trial.operands.inputs()[0], nonfinite_values);
  const harness::TensorLayout& layout = trial.operands.result().layout;
  const std::vector<double> bias =
      support::random_values(ElementType::f16, layout.sizes[1] * layout.sizes[2], 5);
  const support::DeviceBuffer device_bias(support::encode(ElementType::f16, bias),
                                          {.guarded = false});
  harness::DeviceTensor separate(layout, {.guarded = false});
  harness::DeviceTensor& device_residual = terms.in_place ? trial.operands.result() : separate;
  device_residual.upload(support::random_values(ElementType::f16, harness::count(layout.sizes), 6));
  const harness::HostTensor residual = device_residual.download();

  const Functor functor{effect, terms.bias ? device_bias.data<f16>() : nullptr,
                        terms.residual ? device_residual.buffer.data<f16>() : nullptr};
  const precompiled::Conv& call = trial.operands.call;
  if (problem.layout == ImageLayout::ngchw) {
    launch(precompiled::detail::as_forward<f16, ImageLayout::ngchw>(call), trial, functor);
  } else if (problem.direction == Direction::forward) {
    launch(precompiled::detail::as_forward<f16, ImageLayout::nhwgc>(call), trial, functor);
  } else {
    launch(precompiled::detail::as_backward_data<f16, ImageLayout::nhwgc>(call), trial, functor);
  }

  return trial.is_right([&](ReferenceSum& sum, const Index& at) {
    const auto index = [&](int axis) { return static_cast<int>(at[axis]); };
    const int channel = (index(1) * static_cast<int>(layout.sizes[2])) + index(2);
    if (effect == Effect::position) {
      sum.add(Functor::mark({index(0), channel, index(3), index(4), index(5), layout.offset(at)}));
    }
    if (terms.bias) sum.add(bias[channel]);
    if (terms.residual) sum.add(residual.at(at));
    activate(effect, sum);
  });
}

using ConvEpilogue = DeviceTest;

TEST_F(ConvEpilogue, AFunctorLearnsWhereEachValueGoes) {
  support::Random random(1);
  for (int round = 0; round < (support::is_emulator() ? 2 : 20); ++round) {
    for (const Direction direction : {Direction::forward, Direction::backward_data}) {
      for (const Channels channels : {Channels::wide, Channels::narrow, Channels::odd}) {
        ASSERT_TRUE(applies(Effect::position, {}, random_problem({direction}, channels, random)));
      }
    }
  }
}

TEST_F(ConvEpilogue, TapsThatShareTheirPixelsGivePositionsToo) {
  if (support::device_info().target != Target::sm_90) GTEST_SKIP() << "only sm_90 shares them";
  for (const Direction direction : {Direction::forward, Direction::backward_data}) {
    const ConvProblem problem{.direction = direction,
                              .shape = square(2, 1, 64, 64, padded(45, 3, 1)),
                              .num_groups_to_merge = 1};
    EXPECT_TRUE(applies(Effect::position, {}, problem));
  }
}

TEST_F(ConvEpilogue, TheHaloKernelGivesPositionsToo) {
  const ConvAxis strided = padded(27, 3, 1, 2);
  const std::int64_t batch = support::is_emulator() ? 1 : 40;
  for (const ConvShape& shape :
       {square(2 * batch, 12, 2, 2, strided), square(3 * batch, 16, 1, 1, padded(28, 4, 1)),
        ConvShape{13 * batch * batch, 20, 2, 2, {}, {}, strided},
        ConvShape{batch, 8, 2, 2, padded(3, 3, 1), strided, strided}}) {
    for (const Direction direction : {Direction::forward, Direction::backward_data}) {
      const ConvProblem problem{.direction = direction, .shape = shape};
      ASSERT_STREQ(ConvTrial(problem).plan().algorithm, "halo");
      EXPECT_TRUE(applies(Effect::position, {}, problem));
      EXPECT_TRUE(applies(Effect::relu, {true, true, true}, problem));
    }
  }
}

TEST_F(ConvEpilogue, TheDepthwiseKernelGivesPositionsToo) {
  const ConvAxis strided = padded(17, 3, 1, 2);
  for (const Direction direction : {Direction::forward, Direction::backward_data}) {
    const ConvProblem problem{.direction = direction,
                              .shape = {2, 70, 1, 1, padded(3, 2, 0), padded(4, 3, 1), strided}};
    ASSERT_TRUE(ConvTrial(problem).takes("depthwise"));
    EXPECT_TRUE(applies(Effect::position, {}, problem));
    EXPECT_TRUE(applies(Effect::relu, {true, true, true}, problem));
  }
}

TEST_F(ConvEpilogue, TheKernelsForSmallFiltersGivePositionsToo) {
  const auto expect_applied = [](const ConvProblem& problem, const char* algorithm) {
    if (!precompiled::has_layout(problem.layout)) return;
    EXPECT_STREQ(ConvTrial(problem).plan().algorithm, algorithm);
    EXPECT_TRUE(applies(Effect::position, {}, problem));
    EXPECT_TRUE(applies(Effect::relu, {true, true, true}, problem));
  };
  expect_applied({.shape = square(2, 70, 1, 1, padded(17, 3, 1))}, "depthwise, window");
  expect_applied({.shape = {11, 70, 1, 1, {}, {}, padded(30, 4, 3)}}, "depthwise, window");
  // Only the shorter rows leave through shared memory.
  for (const std::int64_t size : {10, 32}) {
    expect_applied({.layout = ImageLayout::ngchw, .shape = square(2, 7, 1, 1, padded(size, 3, 1))},
                   "planar, direct");
  }
  expect_applied({.shape = square(2 * device_factor(), 1, 3, 40, padded(37, 7, 3, 2))}, "stem");
  // A functor cannot follow this one, and runs in another kernel with the same workspace.
  expect_applied({.shape = square(8 * device_factor(), 1, 58, 60, {14})},
                 "implicit GEMM on merged pixels");
}

TEST_F(ConvEpilogue, TheBandedKernelGivesPositionsToo) {
  for (const ImageLayout layout : {ImageLayout::nhwgc, ImageLayout::ngchw}) {
    if (!precompiled::has_layout(layout)) continue;
    const ConvProblem problem{.layout = layout,
                              .shape = square(3 * device_factor(), 18, 1, 1, padded(21, 15, 7))};
    ASSERT_TRUE(ConvTrial(problem).takes("banded"));
    EXPECT_TRUE(applies(Effect::position, {}, problem));
    EXPECT_TRUE(applies(Effect::relu, {true, true, true}, problem));
  }
}

TEST_F(ConvEpilogue, ThePointwiseKernelGivesPositionsToo) {
  if (!precompiled::has_layout(ImageLayout::ngchw)) GTEST_SKIP() << "this build has no NGCHW";
  const ConvProblem problem{.layout = ImageLayout::ngchw, .shape = {2, 2, 64, 130, {2}, {6}, {12}}};
  ASSERT_TRUE(ConvTrial(problem).takes("pointwise"));
  EXPECT_TRUE(applies(Effect::position, {}, problem));
  EXPECT_TRUE(applies(Effect::relu, {true, true, true}, problem));
}

TEST_F(ConvEpilogue, ThePlanarKernelGivesPositionsToo) {
  if (!precompiled::has_layout(ImageLayout::ngchw)) GTEST_SKIP() << "this build has no NGCHW";
  const ConvAxis strided = padded(17, 3, 1, 2);
  // The last two are cut into bands, and the last runs as backward-data does.
  for (const ConvShape& shape :
       {square(2, 13, 1, 2, strided), ConvShape{2, 3, 1, 1, {}, {}, padded(77, 4, 3)},
        ConvShape{1, 1, 1, 1, padded(50, 2, 0), padded(30, 1, 0), padded(19, 1, 0)},
        ConvShape{1, 1, 1, 1, {}, padded(95, 2, 0, 2), padded(199, 1, 0), true}}) {
    const ConvProblem problem{.layout = ImageLayout::ngchw, .shape = shape};
    ASSERT_THAT(ConvTrial(problem).plan().algorithm, testing::StartsWith("planar"));
    EXPECT_TRUE(applies(Effect::position, {}, problem));
    EXPECT_TRUE(applies(Effect::relu, {true, true, true}, problem));
  }
}

TEST_F(ConvEpilogue, ARestagedResultHasTheCallersPositions) {
  const auto expect_applied = [](const ConvProblem& problem, const char* algorithm) {
    EXPECT_STREQ(ConvTrial(problem).plan().algorithm, algorithm);
    EXPECT_TRUE(applies(Effect::position, {}, problem, 3));
    EXPECT_TRUE(applies(Effect::relu, {true, true, true}, problem));
  };
  const std::int64_t batch = support::is_emulator() ? 2 : 80;
  for (const Direction direction : {Direction::forward, Direction::backward_data}) {
    expect_applied({.direction = direction, .shape = square(batch, 57, 1, 1, padded(14, 3, 1))},
                   "restaged halo");
    expect_applied({.direction = direction, .shape = square(batch, 57, 1, 1, padded(14, 9, 4))},
                   "restaged depthwise");
  }
  ConvProblem patches{.shape = square(2 * batch, 1, 16, 3, padded(5, 9, 0, 9))};
  patches.shape.transposed = true;
  expect_applied(patches, "restaged implicit GEMM");
  if (!precompiled::has_layout(ImageLayout::ngchw)) return;
  patches.layout = ImageLayout::ngchw;
  expect_applied(patches, "restaged implicit GEMM");
  expect_applied({.layout = ImageLayout::ngchw, .shape = square(batch, 2, 70, 66, padded(5, 3, 1))},
                 "restaged implicit GEMM");
}

// Relu would hide a stray NaN, and a residual in place is gone once a result has been stored.
TEST_F(ConvEpilogue, AFunctorSeesOnlyTheTrueSumBesideAnInfOrNan) {
  for (const Direction direction : {Direction::forward, Direction::backward_data}) {
    for (const int merge : {0, 8}) {
      const ConvProblem problem{.direction = direction,
                                .shape = square(8, 16, 2, 2, padded(14, 3, 1, 2)),
                                .num_groups_to_merge = merge};
      ASSERT_STREQ(ConvTrial(problem).plan().algorithm, merge == 0 ? "halo" : "implicit GEMM");
      EXPECT_TRUE(applies(Effect::position, {}, problem, 12));
      EXPECT_TRUE(applies(Effect::identity, {true, true, true}, problem, 12));
    }
  }
}

TEST_F(ConvEpilogue, BiasAndResidualComeBeforeTheActivation) {
  for (const Effect effect : {Effect::identity, Effect::relu, Effect::gelu, Effect::silu}) {
    for (const int channels : {3, 8}) {
      EXPECT_TRUE(applies(effect, {true, true}, {.shape = square(2, 4, channels, channels, {5})}));
    }
  }
}

TEST_F(ConvEpilogue, BiasAndResidualAreEachOptional) {
  for (const Terms terms : {Terms{false, false}, Terms{true, false}, Terms{false, true}}) {
    EXPECT_TRUE(applies(Effect::relu, terms, {.shape = square(1, 2, 8, 24, padded(6, 3, 1))}));
  }
}

TEST_F(ConvEpilogue, TheResidualMayBeTheResultItself) {
  EXPECT_TRUE(applies(Effect::identity, {true, true, true},
                      {.shape = square(1, 1, 64, 72, padded(12, 1, 0))}));
}

TEST_F(ConvEpilogue, AnyOtherOverlapOfABiasOrResidualIsRefused) {
  const ConvTrial trial({.shape = square(2, 4, 8, 8, padded(6, 3, 1))});
  const auto conv = precompiled::detail::as_forward<f16, ImageLayout::nhwgc>(trial.operands.call);
  const Workspace workspace = trial.workspace.workspace();
  const auto refusal = [&](const BiasResidualActivation<f16>& epilogue) {
    return std::string(detail::check_overlap(conv, workspace, workspace.bytes, epilogue).message());
  };
  EXPECT_EQ(refusal({.residual = conv.y.data}), "");
  EXPECT_EQ(refusal({.residual = conv.x.data}), "");
  EXPECT_THAT(refusal({.residual = conv.y.data + 1}), testing::HasSubstr("overlap residual = "));
  EXPECT_THAT(refusal({.bias = conv.y.data}), testing::HasSubstr("overlap bias = "));
}

TEST_F(ConvEpilogue, PixelsThatNoTapReachesStillGetTheBias) {
  ConvShape shape = square(1, 2, 8, 8, padded(3, 1, 0, 3));
  shape.transposed = true;
  EXPECT_TRUE(applies(Effect::identity, {true, false}, {.shape = shape}));
}

}  // namespace
}  // namespace cohort::test
