// Empty groups, bad sizes on the device and bad arguments, in the masked and ragged-K forms.
#include <cmath>
#include <limits>

#include "test/gemm/refusal.hpp"
#include "test/support/emulator_settings.hpp"

namespace cohort::test {
namespace {

using GemmFormEdge = DeviceTest;
using Limits = std::numeric_limits<std::int32_t>;

GemmProblem weight_gradient(const std::vector<std::int64_t>& tokens, int kbatch = 1) {
  return {.mode = GemmMode::ragged_k,
          .kind = weight_gradient_kind,
          .groups = groups_of_depths(tokens, {.m = 48, .n = 80}),
          .kbatch = kbatch};
}

TEST_F(GemmFormEdge, AnExpertWithoutTokensGetsAGradientOfExactZeros) {
  for (const int kbatch : {1, 2}) {
    const GemmTrial trial(weight_gradient({0, 37, 0, 150, 0}, kbatch));
    ASSERT_TRUE(trial.runs_right());
    for (const int idle : {0, 2, 4}) {
      EXPECT_EQ(trial.operands.e.groups[idle].download(), std::vector<double>(48 * 80));
    }
  }
}

TEST_F(GemmFormEdge, WithoutAnyTokensTheInputsMayBeNull) {
  const GemmTrial trial(weight_gradient({0, 0, 0}));
  ASSERT_EQ(std::get<harness::RaggedKArguments>(trial.operands.call.arguments).a, nullptr);
  EXPECT_TRUE(trial.runs_right());
  for (const GemmMode mode : {GemmMode::masked, GemmMode::device_list}) {
    EXPECT_TRUE(runs_right({.mode = mode, .groups = groups_of({5, 9}, {.n = 24, .k = 0})}));
    EXPECT_TRUE(runs_right({.mode = mode, .groups = groups_of({0, 0}, {.n = 24, .k = 8})}));
  }
  EXPECT_TRUE(runs_right({.mode = GemmMode::device_list}));
}

TEST_F(GemmFormEdge, NanInOneExpertsTokensReachesNoOtherGradient) {
  const GemmTrial trial(weight_gradient({5, 3, 70}));
  for (const auto* input : {&trial.operands.a_inputs[1], &trial.operands.b_inputs[1]}) {
    input->upload(std::vector(input->lines * input->depth, std::nan("")));
  }
  EXPECT_TRUE(trial.runs_right());
}

TEST_F(GemmFormEdge, DepthEndsOutOfOrderOrRangeAreClamped) {
  GemmProblem problem = weight_gradient({0, 50, 0, 20, 26, 0});
  problem.a_placement.guarded = problem.b_placement.guarded = false;
  GemmTrial trial(problem);
  trial.operands.group_table.upload(
      std::vector<std::int32_t>{Limits::min(), 50, 20, 70, Limits::max(), 80});
  EXPECT_TRUE(trial.runs_right());
}

TEST_F(GemmFormEdge, RowCountsOutOfRangeAreClamped) {
  for (const int kbatch : {1, 2}) {
    GemmTrial trial({.mode = GemmMode::masked,
                     .groups = groups_of({0, 20, 7, 0, 20}, {.n = 24, .k = 136}),
                     .kbatch = kbatch,
                     .a_placement = {.guarded = false}});
    trial.operands.group_table.upload(
        std::vector<std::int32_t>{-1, 21, 7, Limits::min(), Limits::max()});
    EXPECT_TRUE(trial.runs_right());
  }
}

TEST_F(GemmFormEdge, ExpectedRowsIsOnlyAHint) {
  for (const std::int64_t expected : {0, 1, 300}) {
    GemmTrial trial({.mode = GemmMode::masked, .groups = groups_of({300, 1}, {.n = 24, .k = 16})});
    trial.masked().expected_rows = expected;
    trial.workspace = support::DeviceBuffer(trial.operands.call.workspace_bytes());
    EXPECT_TRUE(trial.runs_right());
  }
}

// The sixth line starts past 2^31 elements and 2^32 bytes.
TEST_F(GemmFormEdge, OffsetsDoNotOverflow32Bits) {
  constexpr std::int64_t wide = std::int64_t{1} << 29;
  constexpr support::Placement sparse{.sparse = true};
  set_emulator_memory(std::size_t{16} << 30);
  std::uint64_t seed = 0;
  for (const GemmMode mode : {GemmMode::masked, GemmMode::device_list}) {
    const auto rows =
        mode == GemmMode::masked ? std::vector<std::int64_t>{1, 3} : std::vector<std::int64_t>{6};
    EXPECT_TRUE(runs_right({.mode = mode,
                            .groups = groups_of(rows, {.n = 16, .k = 72, .a_stride = wide}),
                            .a_placement = sparse},
                           ++seed));
    EXPECT_TRUE(runs_right({.mode = mode,
                            .groups = groups_of(rows, {.n = 16, .k = 72, .e_stride = wide}),
                            .e_placement = sparse},
                           ++seed));
  }
  GemmProblem tokens = weight_gradient({5, 1});
  for (GroupShape& group : tokens.groups) group.b_stride = wide;
  tokens.b_placement = sparse;
  EXPECT_TRUE(runs_right(tokens, ++seed));

  GemmProblem experts = weight_gradient({1, 0, 0, 0, 2, 3});
  experts.group_stride = wide;
  experts.e_placement = sparse;
  EXPECT_TRUE(runs_right(experts, ++seed));
}

TEST_F(GemmFormEdge, RefusesBadMaskedArguments) {
  using Gemm = harness::MaskedArguments;
  expect_refused<Gemm>(
      {.mode = GemmMode::masked, .groups = groups_of({10, 20}, {.n = 24, .k = 136}), .kbatch = 2},
      {{"groups = -1", "must be from 0", [](Gemm& g) { g.groups = -1; }},
       {"max_rows = -20", "must be from 0", [](Gemm& g) { g.max_rows = -20; }},
       {"groups x max_rows = 4000000000", "must be from 0",
        [](Gemm& g) { g.max_rows = 2'000'000'000; }},
       {"expected_rows = -1", "must be from 0", [](Gemm& g) { g.expected_rows = -1; }},
       {"kbatch = 0", "must be from 1", [](Gemm& g) { g.kbatch = 0; }},
       {"row_counts = null", "device memory", [](Gemm& g) { g.row_counts = nullptr; }},
       {"e = null", "device memory", [](Gemm& g) { g.e = nullptr; }},
       {"a_stride = 135", "136", [](Gemm& g) { g.a_stride = 135; }},
       {"b_group_stride = -8", "must", [](Gemm& g) { g.b_group_stride = -8; }},
       {"a_scales.data = ", "16-bit",
        [](Gemm& g) { g.a_scales.data = static_cast<const float*>(g.a); }}});
}

TEST_F(GemmFormEdge, RefusesBadRaggedKArguments) {
  using Gemm = harness::RaggedKArguments;
  expect_refused<Gemm>(
      weight_gradient({10, 200}, 2),
      {{"m = -48", "must be from 0", [](Gemm& g) { g.m = -48; }},
       {"max_depth = 2147483648", "must be from 0",
        [](Gemm& g) { g.max_depth = std::int64_t{1} << 31; }},
       {"depth_ends = null", "device memory", [](Gemm& g) { g.depth_ends = nullptr; }},
       {"depth_ends = ", "multiple of 4", [](Gemm& g) { move_by_one_byte(g.depth_ends); }},
       {"b = null", "device memory", [](Gemm& g) { g.b = nullptr; }},
       {"a_stride = 47", "48", [](Gemm& g) { g.a_stride = 47; }},
       {"e_group_stride = 3839", "3840", [](Gemm& g) { g.e_group_stride = 3839; }},
       {"e_layout = 2", "must", [](Gemm& g) { g.e_layout = Layout::preshuffled; }}});
}

TEST_F(GemmFormEdge, RefusesSizesThatWereLeftOut) {
  const std::vector<GroupShape> groups = groups_of({10, 20}, {.n = 24, .k = 136});
  const std::string rule = "must be given";
  using Ragged = harness::RaggedArguments;
  expect_refused<Ragged>({.mode = GemmMode::ragged_m, .groups = groups},
                         {{"groups = unset", rule, leave_out(&Ragged::groups)},
                          {"max_rows = unset", rule, leave_out(&Ragged::max_rows)},
                          {"n = unset", rule, leave_out(&Ragged::n)},
                          {"k = unset", rule, leave_out(&Ragged::k)}});
  using Masked = harness::MaskedArguments;
  expect_refused<Masked>({.mode = GemmMode::masked, .groups = groups},
                         {{"groups = unset", rule, leave_out(&Masked::groups)},
                          {"max_rows = unset", rule, leave_out(&Masked::max_rows)},
                          {"n = unset", rule, leave_out(&Masked::n)},
                          {"k = unset", rule, leave_out(&Masked::k)}});
  using RaggedK = harness::RaggedKArguments;
  expect_refused<RaggedK>(weight_gradient({10, 20}),
                          {{"groups = unset", rule, leave_out(&RaggedK::groups)},
                           {"m = unset", rule, leave_out(&RaggedK::m)},
                           {"n = unset", rule, leave_out(&RaggedK::n)},
                           {"max_depth = unset", rule, leave_out(&RaggedK::max_depth)}});
  using List = harness::ListArguments;
  using Group = GemmGroup<void>;
  const auto in_second = [](std::int64_t Group::* size) {
    return [=](List& list) { leave_out(size)(list.groups[1]); };
  };
  expect_refused<List>({.groups = groups}, {{"groups[1].m = unset", rule, in_second(&Group::m)},
                                            {"groups[1].n = unset", rule, in_second(&Group::n)},
                                            {"groups[1].k = unset", rule, in_second(&Group::k)}});
}

TEST_F(GemmFormEdge, AGroupOfDefaultsIsEmpty) {
  GemmTrial trial({.groups = {{10, 24, 136}, {}}});
  trial.list().groups[1] = {};
  EXPECT_TRUE(trial.runs_right());
}

}  // namespace
}  // namespace cohort::test
