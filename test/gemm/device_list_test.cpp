// A list that the host cannot check: each group runs, or something says that it did not.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "support/error.hpp"
#include "test/gemm/refusal.hpp"

namespace cohort::test {
namespace {

using DeviceList = DeviceTest;
using List = harness::DeviceListArguments;
using Group = GemmGroup<void>;
using Fault = std::function<void(Group&)>;

std::vector<Fault> faults_of_inputs() {
  return {[](Group& g) { g.k = -1; },
          leave_out(&Group::k),
          [](Group& g) { g.a = nullptr; },
          [](Group& g) { g.a = g.e; },
          [](Group& g) { move_by_one_byte(g.b); },
          [](Group& g) { g.a_stride = g.k - 8; },
          [](Group& g) { g.b_stride = -g.k; }};
}

/// Spoils every second group, which then counts as having no result.
GemmTrial spoilt_trial(const std::vector<Fault>& faults, int kbatch, const GemmKind& kind = {}) {
  GemmTrial trial(
      {.mode = GemmMode::device_list,
       .kind = kind,
       .groups = std::vector<GroupShape>((2 * faults.size()) + 1, {9, 24, 136, 0, 0, 32}),
       .kbatch = kbatch});
  auto groups = trial.operands.group_table.download<Group>();
  for (std::size_t i = 0; i < faults.size(); ++i) {
    faults[i](groups[(2 * i) + 1]);
    trial.operands.e.groups[(2 * i) + 1].rows = 0;
  }
  trial.operands.group_table.upload(groups);
  return trial;
}

TEST_F(DeviceList, MayMixAlignedAndUnalignedGroups) {
  for (const int kbatch : {1, 3}) {
    EXPECT_TRUE(runs_right({.mode = GemmMode::device_list,
                            .groups = {{70, 24, 200}, {9, 21, 131}, {5, 8, 0}, {3, 136, 8}},
                            .kbatch = kbatch}));
  }
}

TEST_F(DeviceList, GroupsPastTheMaximaRun) {
  const std::function<void(List&)> changes[] = {
      [](List& l) { l.max_m = l.max_n = l.max_k = List{}.max_m; }, leave_out(&List::max_m),
      [](List& l) { --l.max_k; }, [](List& l) { l.max_m = 9; }, [](List& l) { l.max_n = 24; }};
  for (const int kbatch : {1, 2}) {
    for (const auto& change : changes) {
      GemmTrial trial({.mode = GemmMode::device_list,
                       .groups = {{270, 24, 136}, {9, 21, 131}, {9, 24, 136}, {3, 264, 8}},
                       .kbatch = kbatch,
                       .persistent = kbatch == 1});
      change(trial.device_list());
      trial.workspace = support::DeviceBuffer(trial.operands.call.workspace_bytes());
      EXPECT_TRUE(trial.runs_right());
    }
  }
}

TEST_F(DeviceList, GroupsPastTheMaximaRunWithThePinnedElementLoader) {
  GemmTrial trial({.mode = GemmMode::device_list,
                   .groups = {{70, 24, 136}, {9, 21, 131}},
                   .kbatch = 2,
                   .config = harness::device_gemm_configs().back()});
  trial.device_list().max_m = 9;
  trial.workspace = support::DeviceBuffer(trial.operands.call.workspace_bytes());
  EXPECT_TRUE(trial.runs_right());
}

TEST_F(DeviceList, SkippedReportsBadGroups) {
  std::vector<Fault> faults = faults_of_inputs();
  faults.insert(
      faults.end(),
      {[](Group& g) { g.m = -1; }, [](Group& g) { g.n += std::int64_t{1} << 32; },
       [](Group& g) { g.m = g.n = g.e_stride = 1 << 22; }, [](Group& g) { g.e = nullptr; },
       [](Group& g) { g.e_stride = std::numeric_limits<std::int64_t>::max(); }});
  for (const int kbatch : {1, 2}) {
    GemmTrial trial = spoilt_trial(faults, kbatch);
    support::check(trial.enqueue());
    trial.stream.synchronize();
    const auto skipped = trial.operands.skipped.download<std::int32_t>();
    for (std::size_t i = 0; i < skipped.size(); ++i) EXPECT_EQ(skipped[i], i % 2) << i;
    trial.operands.skipped.fill(0);
    EXPECT_TRUE(trial.is_right());
  }
}

TEST_F(DeviceList, WithoutSkippedABadGroupGetsNan) {
  for (const GemmKind& kind : {GemmKind{}, GemmKind{ElementType::bf16, ElementType::f32}}) {
    GemmTrial trial = spoilt_trial(faults_of_inputs(), 2, kind);
    trial.device_list().skipped = nullptr;
    trial.operands.skipped.fill(0);
    std::vector<support::DeviceMatrix> spoilt;
    for (std::size_t i = 1; i < trial.problem.groups.size(); i += 2) {
      spoilt.push_back(trial.operands.e.groups[i]);
      spoilt.back().rows = 9;
      spoilt.back().upload(std::vector<double>(9 * 24, 1));
    }
    EXPECT_TRUE(trial.runs_right());
    for (const support::DeviceMatrix& e : spoilt) {
      EXPECT_TRUE(std::ranges::all_of(e.download(), [](double x) { return std::isnan(x); }));
    }
  }
}

TEST_F(DeviceList, WithoutSkippedOrAnOutputTheKernelTraps) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  GemmTrial trial = spoilt_trial({[](Group& g) { g.e = nullptr; }}, 1);
  trial.device_list().skipped = nullptr;
  const auto run = [&] {
    if (!trial.enqueue()) return;
    try {
      trial.stream.synchronize();
    } catch (const support::Error&) {
      std::abort();
    }
  };
  EXPECT_DEATH(run(), "");
}

TEST_F(DeviceList, RefusesBadArguments) {
  expect_refused<List>(
      {.mode = GemmMode::device_list, .groups = {{10, 24, 136}, {3, 8, 8}}, .kbatch = 2},
      {{"count = -2", "must be from 0", [](List& l) { l.count = -2; }},
       {"count = unset", "must be given", leave_out(&List::count)},
       {"max_m = -1", "must be from 0", [](List& l) { l.max_m = -1; }},
       {"max_k = 2147483648", "must be from 0", [](List& l) { l.max_k = std::int64_t{1} << 31; }},
       {"groups = null", "device memory", [](List& l) { l.groups = nullptr; }},
       {"groups = ", "multiple of 8", [](List& l) { move_by_one_byte(l.groups); }},
       {"skipped = ", "multiple of 4", [](List& l) { move_by_one_byte(l.skipped); }}});
}

}  // namespace
}  // namespace cohort::test
