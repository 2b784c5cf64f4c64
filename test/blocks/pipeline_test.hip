// The default pipeline under other rings and schedulers, and what run_tiles makes of MatrixStacks.
#include <gmock/gmock.h>

#include "test/blocks/product.hpp"
#include "test/support/device_test.hpp"

namespace cohort::test {
namespace {

constexpr Loader fastest_loader =
    this_target == Target::gfx1250 || this_target == Target::sm_90 ? Loader::box : Loader::vector;

/// K is shorter than the ring, fills it, and wraps it, in blocks that take several tiles.
template <Loader loader, int stages>
void expect_every_ring_length() {
  const int matrices = support::is_emulator() ? 3 : 70;
  for (int steps = 0; steps <= stages + 1; ++steps) {
    const ProductTrial<f16> trial({matrices, 70, 72, steps == 0 ? 0 : (64 * steps) - 8});
    EXPECT_TRUE(
        trial.is_right(run_tiles<small_config<loader, stages>, Product<f16>>(trial.params)));
  }
}

using Pipelines = DeviceTest;

TEST_F(Pipelines, TheRingTakesAnyNumberOfSteps) {
  expect_every_ring_length<fastest_loader, 3>();
  expect_every_ring_length<Loader::vector, 2>();
  expect_every_ring_length<Loader::element, 2>();
}

/// Block 0 takes every tile, from the last to the first.
template <Config config, class Problem>
class Backwards {
 public:
  COHORT_DEVICE Backwards(const typename Problem::Params& params, const blocks::Schedule& schedule)
      : problem_(params, {config.tile_m, config.tile_n}),
        item_(blocks::block_index() == 0 ? schedule.items : 0) {}

  COHORT_DEVICE bool advance() {
    --item_;
    return item_ >= 0 && problem_.find(item_);
  }
  COHORT_DEVICE const Problem& problem() const { return problem_; }
  COHORT_DEVICE int item() const { return item_; }
  COHORT_DEVICE int steps() const { return (problem_.depth() + 63) / 64; }
  COHORT_DEVICE int step(int index) const { return steps() - 1 - index; }

 private:
  Problem problem_;
  int item_;
};

struct WithBackwards : blocks::DefaultParts {
  template <Config config, class Problem>
  using Scheduler = Backwards<config, Problem>;
};

TEST_F(Pipelines, FollowASchedulerOfOnesOwn) {
  const ProductTrial<f16> trial({2, 70, 72, 200});
  EXPECT_TRUE(trial.is_right(
      run_tiles<small_config<fastest_loader, 3>, Product<f16>, WithBackwards>(trial.params)));
}

using Stacks = DeviceTest;

TEST_F(Stacks, RunInFp8WhetherAlignedOrNot) {
  for (const Sizes sizes : {Sizes{2, 70, 136, 272}, Sizes{2, 33, 21, 131, 3}}) {
    const ProductTrial<Fp8> trial(sizes);
    EXPECT_TRUE(trial.is_right(run_tiles<Product<Fp8>>(trial.params)));
  }
}

TEST_F(Stacks, MayBeContiguousAlongMAndN) {
  using Trial = ProductTrial<bf16, Major::mn, Major::mn>;
  const Trial trial({2, 72, 136, 77});
  EXPECT_TRUE(
      trial.is_right(run_tiles<small_config<fastest_loader>, Trial::Problem>(trial.params)));
}

TEST_F(Stacks, AreRefusedByName) {
  using Params = Product<f16>::Params;
  const ProductTrial<f16> trial({2, 16, 16, 32});
  const auto expect_refusal = [&](const char* words, auto change) {
    Params params = trial.params;
    change(params);
    const Status status = run_tiles<small_config<Loader::vector>, Product<f16>>(params);
    EXPECT_THAT(status.message(), testing::HasSubstr(words));
  };
  expect_refusal("b_stack.depth = 24", [](Params& p) { p.b.depth = 24; });
  expect_refusal("a_stack.rows", [](Params& p) { p.a.rows = MatrixStack<f16>{}.rows; });
  expect_refusal("a_stack.data", [](Params& p) { p.a.data = nullptr; });
  expect_refusal("b_stack.stride = 8", [](Params& p) { p.b.stride = 8; });
  expect_refusal("for b_stack it needs an address", [](Params& p) { ++p.b.data; });
  expect_refusal("for a_stack it needs lines and strides", [](Params& p) { p.a.stride = 33; });
  EXPECT_TRUE(support::is_poison(trial.e.download()));
}

}  // namespace
}  // namespace cohort::test
