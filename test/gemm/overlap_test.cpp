// What a call writes may lie among its other tensors, but shares no byte with them.
#include <gmock/gmock.h>

#include <algorithm>
#include <utility>

#include "support/random.hpp"
#include "test/gemm/harness.hpp"

namespace cohort::test {
namespace {

using GemmOverlap = DeviceTest;

void* writable(const void* input) { return const_cast<void*>(input); }

void* elements_after(const void* data, std::int64_t count) {
  return static_cast<std::uint16_t*>(writable(data)) + count;
}

void expect_overlap(const Status& status, const std::string& written, const std::string& other) {
  EXPECT_EQ(status.code(), StatusCode::invalid_argument);
  EXPECT_THAT(status.message(), testing::StartsWith(written + " = "));
  EXPECT_THAT(status.message(), testing::HasSubstr("must not overlap " + other + " = "));
}

template <class Gemm>
void expect_packed_form_refuses(GemmMode mode) {
  GemmTrial trial(
      {.mode = mode, .groups = std::vector<GroupShape>(2, {16, 136, 136}), .kbatch = 2});
  const harness::GemmOperands& operands = trial.operands;
  auto& gemm = std::get<Gemm>(trial.operands.call.arguments);
  const auto with_e = [&](void* e) {
    void* const own = std::exchange(gemm.e, e);
    const Status status = trial.enqueue();
    gemm.e = own;
    return status;
  };
  const auto last_element = [](const support::DeviceBuffer& buffer) {
    return buffer.data() + buffer.bytes() - 2;
  };
  expect_overlap(with_e(writable(gemm.a)), "e", "a");
  expect_overlap(with_e(last_element(operands.a.buffer)), "e", "a");
  expect_overlap(with_e(writable(gemm.b)), "e", "b");
  EXPECT_FALSE(with_e(last_element(operands.b.buffer)));
  EXPECT_FALSE(with_e(operands.group_table.data()));
  const std::size_t bytes = trial.workspace.bytes();
  expect_overlap(operands.call.run({writable(gemm.a), bytes}, trial.stream), "workspace.data", "a");
  EXPECT_FALSE(operands.call.run({last_element(operands.e.buffer), bytes}, trial.stream));
  EXPECT_TRUE(trial.wrote_nothing());
  EXPECT_TRUE(trial.runs_right());
}

TEST_F(GemmOverlap, RaggedAndMaskedFormsRefuseIt) {
  expect_packed_form_refuses<harness::RaggedArguments>(GemmMode::ragged_m);
  expect_packed_form_refuses<harness::MaskedArguments>(GemmMode::masked);
  expect_packed_form_refuses<harness::RaggedKArguments>(GemmMode::ragged_k);
}

TEST_F(GemmOverlap, ADeviceListRefusesWhatTheHostCanSee) {
  GemmTrial trial({.mode = GemmMode::device_list, .groups = {{10, 24, 136}, {3, 8, 8}}});
  trial.device_list().skipped = trial.operands.group_table.data<std::int32_t>() + 4;
  expect_overlap(trial.enqueue(), "skipped", "groups");
  trial.device_list().skipped = nullptr;
  expect_overlap(trial.operands.call.run(
                     {trial.operands.group_table.data(), trial.workspace.bytes()}, trial.stream),
                 "workspace.data", "groups");
  EXPECT_TRUE(trial.wrote_nothing());
}

TEST_F(GemmOverlap, EMayLieInTheGapsOfA) {
  GemmTrial trial({.mode = GemmMode::ragged_m,
                   .groups = groups_of({10, 20}, {.n = 8, .k = 24, .a_stride = 32}),
                   .unused_rows = 1});
  harness::RaggedArguments& gemm = trial.ragged();
  gemm.max_rows = 30;
  gemm.e_stride = 32;
  gemm.e = elements_after(gemm.a, 23);
  expect_overlap(trial.enqueue(), "e", "a");
  gemm.e = elements_after(gemm.a, 24);
  for (const int group : {0, 1}) {
    support::DeviceMatrix& e = trial.operands.e.groups[group];
    e.data = static_cast<std::byte*>(elements_after(gemm.e, group * 10 * 32));
    e.stride = 32;
  }
  ASSERT_TRUE(trial.enqueue());
  trial.stream.synchronize();
  const harness::Verification verification = harness::verify(trial.operands, 1);
  EXPECT_EQ(verification.checked, 30 * 8);
  EXPECT_EQ(verification.wrong, 0) << verification.first_mismatch;
}

TEST_F(GemmOverlap, AListOfAnyLengthAndOrderRefusesItBetweenAnyGroups) {
  for (const int count : {3, 1100}) {
    GemmTrial trial({.groups = std::vector<GroupShape>(count, {2, 8, 8})});
    auto& groups = trial.list().groups;
    std::ranges::reverse(groups);
    const auto valid = groups;
    const std::string last = "groups[" + std::to_string(count - 1) + "].";
    groups[1].a = groups[1].e;
    expect_overlap(trial.enqueue(), "groups[1].e", "groups[1].a");
    groups = valid;
    groups.back().b = elements_after(groups[0].e, 15);
    expect_overlap(trial.enqueue(), "groups[0].e", last + "b");
    groups = valid;
    groups.back().e = elements_after(groups[0].e, 15);
    expect_overlap(trial.enqueue(), last + "e", "groups[0].e");
    groups = valid;
    expect_overlap(trial.operands.call.run({groups[0].e, trial.workspace.bytes()}, trial.stream),
                   "workspace.data", "groups[0].e");
    EXPECT_TRUE(trial.wrote_nothing());
    EXPECT_TRUE(count != 3 || trial.runs_right());
  }
}

TEST_F(GemmOverlap, AListMayWriteAnyBlocksOfOneMatrixThatDoNotMeet) {
  support::Random random(5);
  constexpr std::int64_t side = 24;
  const support::DeviceBuffer matrix(side * side * 2);
  int accepted = 0;
  for (int turn = 0; turn < 100; ++turn) {
    GemmTrial trial({.groups = std::vector<GroupShape>(4, {6, 6, 8})});
    std::vector<int> writes(side * side);
    for (GemmGroup<void>& group : trial.list().groups) {
      const std::int64_t corner = (random.between(0, 12) * side) + random.between(0, side - 6);
      group.e = elements_after(matrix.data(), corner);
      group.e_stride = side * random.pick({1, 1, 2});
      for (int i = 0; i < 36; ++i) ++writes[corner + (i / 6 * group.e_stride) + (i % 6)];
    }
    const bool are_disjoint = std::ranges::max(writes) == 1;
    ASSERT_EQ(static_cast<bool>(trial.enqueue()), are_disjoint) << turn;
    trial.stream.synchronize();
    accepted += are_disjoint ? 1 : 0;
  }
  EXPECT_GT(accepted, 5);
  EXPECT_LT(accepted, 95);
}

}  // namespace
}  // namespace cohort::test
