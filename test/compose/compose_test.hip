// An operator that cohort does not have, made from its public blocks: the products of all windows
// of a signal with a bank of filters. Rows of A overlap, so no strided copy of it exists.
#include "cohort/compose.hpp"

#include <vector>

#include "support/device_buffer.hpp"
#include "support/error.hpp"
#include "support/random.hpp"
#include "support/tolerance.hpp"
#include "test/support/device_test.hpp"

namespace cohort::test {

class SlidingWindows {
 public:
  struct Params {
    const f16* signal;
    const f16* filters;
    float* out;
    int windows;
    int hop;
    int length;
    int bank;
  };
  using A = MatrixView<f16, Major::k>;
  using B = MatrixView<f16, Major::k>;
  using Output = MatrixOutput<float>;

  COHORT_DEVICE SlidingWindows(const Params& params, TileShape shape)
      : params_(params), shape_(shape) {}

  COHORT_DEVICE bool find(int tile) {
    first_ = tile * shape_.m;
    return first_ < params_.windows;
  }
  COHORT_DEVICE int depth() const { return params_.length; }
  COHORT_DEVICE A a() const {
    return {params_.signal + (first_ * params_.hop), params_.hop, 1, rows(), depth()};
  }
  COHORT_DEVICE B b() const { return {params_.filters, depth(), 1, params_.bank, depth()}; }
  COHORT_DEVICE Output output() const {
    return {params_.out + (first_ * params_.bank), params_.bank, 1, rows(), params_.bank, true};
  }

 private:
  COHORT_DEVICE int rows() const { return params_.windows - first_; }

  const Params& params_;
  TileShape shape_;
  int first_ = 0;
};

namespace {

using support::ElementType;
using Compose = DeviceTest;

template <Target target>
constexpr Config config_for{target, 128, 64, 2, target == Target::sm_90 ? 1 : 2, 2, Loader::vector};

template <Target... targets>
int count_accepting(const SlidingWindows::Params& params, int tiles) {
  return (static_cast<bool>(run_tiles<config_for<targets>, SlidingWindows>(params, tiles)) + ...);
}

TEST_F(Compose, ANewProblemRunsOnItsTargetOnly) {
  constexpr int windows = 300;
  constexpr int hop = 8;
  constexpr int length = 200;
  constexpr int bank = 20;
  const auto signal = support::random_values(ElementType::f16, ((windows - 1) * hop) + length, 1);
  const auto filters = support::random_values(ElementType::f16, bank * length, 2);
  const support::DeviceBuffer a(support::encode(ElementType::f16, signal), {.guarded = false});
  const support::DeviceBuffer b(support::encode(ElementType::f16, filters), {.guarded = false});
  const support::DeviceBuffer out(sizeof(float) * windows * bank);

  const SlidingWindows::Params params{a.data<f16>(), b.data<f16>(), out.data<float>(), windows, hop,
                                      length,        bank};
  ASSERT_EQ(
      (count_accepting<Target::gfx942, Target::gfx950, Target::gfx1250, Target::sm_90>(params, 5)),
      1);

  const std::vector<float> result = out.download<float>();
  for (int i = 0; i < windows * bank; ++i) {
    support::ReferenceSum sum;
    for (int k = 0; k < length; ++k) {
      sum.add(signal[(i / bank * hop) + k] * filters[(i % bank * length) + k]);
    }
    ASSERT_TRUE(support::agrees(result[i], ElementType::f32, sum)) << "at " << i;
  }
  EXPECT_TRUE(out.guards_intact());
}

}  // namespace
}  // namespace cohort::test
