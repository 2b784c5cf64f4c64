// A user's functor, which no precompiled kernel has.
#include <bit>

#include "cohort/grouped_gemm.hpp"
#include "support/error.hpp"
#include "test/gemm/harness.hpp"

namespace cohort::test {

/// Not linear, so it is wrong if it is applied to a part of a split sum, or applied twice.
struct ReluPlusPosition {
  const float* group_bias;

  COHORT_DEVICE float operator()(float value, GemmPosition at) const {
    const auto place = static_cast<float>((3 * at.row) - at.column);
    return (value > 0 ? value : 0) + place + group_bias[at.group];
  }
};

namespace {

/// Calls `action` with the typed twin of the call's ragged form or list.
template <class Action>
Status with_types(const harness::GemmCall& call, const Action& action) {
  if (const auto* ragged = std::get_if<harness::RaggedArguments>(&call.arguments)) {
    return action(std::bit_cast<GroupedGemm<bf16, float>>(*ragged));
  }
  const auto& list = std::get<harness::ListArguments>(call.arguments);
  std::vector<GemmGroup<bf16, float>> groups;
  groups.reserve(list.groups.size());
  for (const GemmGroup<void>& group : list.groups) {
    groups.push_back(std::bit_cast<GemmGroup<bf16, float>>(group));
  }
  return action(GroupedGemmList<bf16, float>{groups, list.e_layout, list.kbatch, list.persistent});
}

class GemmEpilogue : public DeviceTest {
 protected:
  static void expect_right(GemmProblem problem) {
    problem.kind = {support::ElementType::bf16, support::ElementType::f32};
    const std::vector<float> bias{1000, -2000, 500};
    const support::DeviceBuffer device_bias(bias, {.guarded = false});
    const GemmTrial trial(problem);
    support::check(with_types(trial.operands.call, [&](const auto& gemm) {
      return run(gemm, trial.workspace.workspace(), static_cast<Stream>(trial.stream.handle()),
                 ReluPlusPosition{device_bias.data<float>()});
    }));

    EXPECT_TRUE(trial.is_right([&](support::ReferenceSum& sum, GemmPosition at) {
      std::int64_t row = at.row;
      if (problem.mode == GemmMode::ragged_m) {
        for (int earlier = 0; earlier < at.group; ++earlier) row += problem.groups[earlier].m;
      }
      if (sum.value < 0) sum.value = 0;
      sum.add(static_cast<double>((3 * row) - at.column));
      sum.add(bias[at.group]);
    }));
  }
};

TEST_F(GemmEpilogue, SeesEachWholeSumOnceWithItsPosition) {
  for (const GemmMode mode : both_modes) {
    for (const Layout e_layout : both_layouts) {
      for (const int kbatch : {1, 2}) {
        for (const std::int64_t k : {72, 67}) {
          expect_right({.mode = mode,
                        .e_layout = e_layout,
                        .groups = groups_of({130, 0, 7}, {.n = 40, .k = k}),
                        .kbatch = kbatch});
        }
      }
    }
  }
}

TEST_F(GemmEpilogue, SeesColumnsPastTheFirstTile) { expect_right({.groups = {{9, 264, 16}}}); }

TEST_F(GemmEpilogue, RunsOnTheZerosOfAGroupWithoutK) {
  for (const GemmMode mode : both_modes) {
    expect_right({.mode = mode, .groups = groups_of({5, 9}, {.n = 24, .k = 0})});
  }
}

}  // namespace
}  // namespace cohort::test
