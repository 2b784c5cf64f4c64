// An invalid call names the argument, its value and the rule, and writes nothing.
#include "test/gemm/refusal.hpp"

#include <limits>
#include <string>

namespace cohort::test {
namespace {

using harness::ListArguments;
using harness::RaggedArguments;
using testing::HasSubstr;

constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();

class GemmRefusal : public DeviceTest {
 protected:
  static GemmProblem valid(GemmMode mode) {
    return {.mode = mode, .groups = groups_of({10, 20}, {.n = 24, .k = 136}), .kbatch = 2};
  }
};

TEST_F(GemmRefusal, RaggedArguments) {
  using Gemm = RaggedArguments;
  expect_refused<Gemm>(
      valid(GemmMode::ragged_m),
      {{"groups = -1", "must be from 0", [](Gemm& g) { g.groups = -1; }},
       {"max_rows = -30", "must be from 0", [](Gemm& g) { g.max_rows = -30; }},
       {"n = -24", "must be from 0", [](Gemm& g) { g.n = -24; }},
       {"k = -1", "must be from 0", [](Gemm& g) { g.k = -1; }},
       {"k = 2147483648", "must be from 0", [](Gemm& g) { g.k = std::int64_t{1} << 31; }},
       {"max_rows = 9223372036854775807", "must be from 0", [](Gemm& g) { g.max_rows = huge; }},
       {"kbatch = 0", "must be from 1", [](Gemm& g) { g.kbatch = 0; }},
       {"a = null", "device memory", [](Gemm& g) { g.a = nullptr; }},
       {"b = null", "device memory", [](Gemm& g) { g.b = nullptr; }},
       {"e = null", "device memory", [](Gemm& g) { g.e = nullptr; }},
       {"row_ends = null", "device memory", [](Gemm& g) { g.row_ends = nullptr; }},
       {"a = ", "multiple of 2", [](Gemm& g) { move_by_one_byte(g.a); }},
       {"row_ends = ", "multiple of 4", [](Gemm& g) { move_by_one_byte(g.row_ends); }},
       {"a_stride = 135", "136", [](Gemm& g) { g.a_stride = 135; }},
       {"b_stride = 24", "136", [](Gemm& g) { g.b_stride = 24; }},
       {"e_stride = 23", "24", [](Gemm& g) { g.e_stride = 23; }},
       {"e_stride = 24", "30",
        [](Gemm& g) {
          g.e_layout = Layout::column_major;
          g.e_stride = 24;
        }},
       {"a_stride = -136", "must", [](Gemm& g) { g.a_stride = -136; }},
       {"a_stride = 9223372036854775807", "must", [](Gemm& g) { g.a_stride = huge; }},
       {"b_group_stride = -8", "must", [](Gemm& g) { g.b_group_stride = -8; }},
       {"b_group_stride = 9223372036854775807", "must", [](Gemm& g) { g.b_group_stride = huge; }}});
}

TEST_F(GemmRefusal, ListArguments) {
  using List = ListArguments;
  expect_refused<List>(
      valid(GemmMode::list),
      {{"groups[1].m = -20", "must be from 0", [](List& l) { l.groups[1].m = -20; }},
       {"groups[0].n = -1", "must be from 0", [](List& l) { l.groups[0].n = -1; }},
       {"groups[1].k = 9223372036854775807", "must be from 0",
        [](List& l) { l.groups[1].k = huge; }},
       {"kbatch = -2", "must be from 1", [](List& l) { l.kbatch = -2; }},
       {"groups[1].a = null", "device memory", [](List& l) { l.groups[1].a = nullptr; }},
       {"groups[0].b = null", "device memory", [](List& l) { l.groups[0].b = nullptr; }},
       {"groups[1].e = null", "device memory", [](List& l) { l.groups[1].e = nullptr; }},
       {"groups[1].e = ", "multiple of 2", [](List& l) { move_by_one_byte(l.groups[1].e); }},
       {"groups[1].a_stride = 8", "136", [](List& l) { l.groups[1].a_stride = 8; }},
       {"groups[0].b_stride = 135", "136", [](List& l) { l.groups[0].b_stride = 135; }},
       {"groups[1].e_stride = 1", "24", [](List& l) { l.groups[1].e_stride = 1; }},
       {"groups[1].e_stride = 9223372036854775807", "must",
        [](List& l) { l.groups[1].e_stride = huge; }}});
}

TEST_F(GemmRefusal, AWorkspaceThatIsTooSmallOrNull) {
  for (const GemmMode mode : both_modes) {
    const GemmTrial trial(valid(mode));
    const std::size_t needed = trial.workspace.bytes();
    const auto refusal = [&](Workspace workspace) {
      const Status status = trial.operands.call.run(workspace, trial.stream);
      EXPECT_EQ(status.code(), StatusCode::invalid_argument);
      EXPECT_THAT(status.message(), HasSubstr(std::to_string(needed)));
      return std::string(status.message());
    };
    EXPECT_THAT(refusal({trial.workspace.data(), needed - 1}),
                HasSubstr("workspace.bytes = " + std::to_string(needed - 1)));
    EXPECT_THAT(refusal({nullptr, needed}), HasSubstr("workspace.data = null"));
    EXPECT_TRUE(trial.wrote_nothing());
  }
}

// Each size is allowed alone; tile counts and workspace sizes made from them must not wrap round.
TEST_F(GemmRefusal, SizesWhoseProductsOverflow) {
  GemmTrial trial(valid(GemmMode::ragged_m));
  trial.ragged().max_rows = 2'000'000'000;
  trial.ragged().n = 2'000'000'000;
  EXPECT_EQ(trial.enqueue().code(), StatusCode::invalid_argument);
  EXPECT_TRUE(trial.wrote_nothing());
}

}  // namespace
}  // namespace cohort::test
