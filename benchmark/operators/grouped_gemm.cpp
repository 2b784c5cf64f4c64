// The entries of grouped_gemm, whose keys docs/benchmarking.md describes.
#include <algorithm>
#include <map>

#include "benchmark/case.hpp"
#include "grouped_gemm/operands.hpp"
#include "grouped_gemm/reference.hpp"
#include "support/describe.hpp"
#include "support/error.hpp"

namespace cohort::bench {
namespace {

using harness::GemmMode;
using harness::GemmProblem;
using support::ElementType;

class GemmSet : public DataSet {
 public:
  GemmSet(const GemmProblem& problem, std::uint64_t seed) : operands_(problem) {
    const Status status = operands_.call.plan(plan_);
    if (!status && problem.config) throw Unsupported(status.message());
    support::check(status);
    workspace_ = support::DeviceBuffer(plan_.workspace_bytes);
    operands_.fill_random(seed);
  }

  void enqueue(const support::DeviceStream& stream) const override {
    support::check(operands_.call.run(workspace_.workspace(), stream));
  }

  [[nodiscard]] std::string check() const override {
    return harness::verify(operands_, harness::tile_spacing).first_mismatch;
  }

  [[nodiscard]] std::string describe_plan() const override {
    return support::describe(plan_.config);
  }

 private:
  harness::GemmOperands operands_;
  Plan plan_{};
  support::DeviceBuffer workspace_;
};

GemmMode mode_of(const Json& workload) {
  if (field(workload, "M").is_number()) return GemmMode::ragged_k;
  if (!field(workload, "N").is_number() || !field(workload, "K").is_number()) return GemmMode::list;
  return workload.contains("max_rows") ? GemmMode::masked : GemmMode::ragged_m;
}

void read_fp8(const Json& workload, GemmProblem& problem) {
  const std::string scaling = text_field(workload, "scaling", "none");
  harness::Codes codes;
  if (scaling == "rowcol") {
    problem.a_scales = problem.b_scales = {Grouping::per_row};
  } else if (scaling == "block") {
    const std::map<std::string, ScaleLayout> layouts{{"row", ScaleLayout::row_major},
                                                     {"transposed", ScaleLayout::transposed},
                                                     {"padded", ScaleLayout::padded_columns}};
    const std::string layout = text_field(workload, "scale_layout", "row");
    if (!layouts.contains(layout)) {
      support::fail("scale_layout = ", layout, ": must be row, transposed or padded");
    }
    codes.scaling = harness::Scaling::block;
    problem.a_scales = {Grouping::per_128, layouts.at(layout)};
    problem.b_scales = {Grouping::per_block};
  } else if (scaling != "none") {
    support::fail("scaling = ", scaling, ": must be none, rowcol or block");
  }
  problem.kind = harness::native_kind(codes, ElementType::bf16);
}

void read_kind(const Json& workload, GemmProblem& problem) {
  const std::string dtype = text_field(workload, "dtype");
  if (dtype == "fp8") {
    read_fp8(workload, problem);
  } else if (dtype == "fp16" || dtype == "bf16") {
    problem.kind = {dtype == "fp16" ? ElementType::f16 : ElementType::bf16};
  } else {
    throw Unsupported("the benchmark has no GEMM for " + dtype);
  }
  if (problem.mode == GemmMode::ragged_k) {
    problem.kind.a_layout = Layout::column_major;
    problem.kind.b_layout = Layout::row_major;
  }
  if (std::ranges::count(harness::compiled_gemm_kinds(), problem.kind) == 0) {
    throw Unsupported("the benchmark has no GEMM for " + describe(problem.kind));
  }
}

GemmProblem problem_of(const Json& workload) {
  GemmProblem problem{.mode = mode_of(workload),
                      .kbatch = integer_field(workload, "kbatch", 1),
                      .persistent = flag_field(workload, "persistent", true)};
  read_kind(workload, problem);

  const char* counted = problem.mode == GemmMode::ragged_k ? "K" : "M";
  const Json& counts = field(workload, counted);
  const std::size_t groups = counts.size();
  if (groups == 0) support::fail(counted, " = ", counts, ": must have an entry for each group");
  if (problem.mode == GemmMode::ragged_k && !field(workload, "N").is_number()) {
    support::fail("N = ", field(workload, "N"), ": must be a number, since M is");
  }
  const auto size = [&](const char* key, std::size_t group) {
    const Json& sizes = field(workload, key);
    if (sizes.is_array() && sizes.size() != groups) {
      support::fail(key, " has ", sizes.size(), " entries: must have as many as ", counted, ", ",
                    groups);
    }
    return as_integer(sizes.is_array() ? sizes[group] : sizes, key);
  };
  for (std::size_t i = 0; i < groups; ++i) {
    problem.groups.push_back({size("M", i), size("N", i), size("K", i)});
  }
  if (problem.mode == GemmMode::masked) {
    const std::int64_t largest = problem.stored_shape(0).m;
    problem.unused_rows = size("max_rows", 0) - largest;
    if (problem.unused_rows < 0) {
      support::fail("max_rows = ", field(workload, "max_rows"), ": must be at least ", largest);
    }
  } else if (!is_list(problem.mode)) {
    problem.unused_rows = integer_field(workload, "unused_rows", 0);
  }
  return problem;
}

std::vector<Case> cases_of(const Json& workload) {
  GemmProblem problem = problem_of(workload);
  // The weights of a group without rows need not be read.
  GemmProblem live = problem;
  std::erase_if(live.groups, [](const harness::GroupShape& group) { return group.m == 0; });

  std::vector<Case> cases;
  const auto add = [&](const std::string& pinned) {
    cases.push_back(
        {.row = workload.at("name").get<std::string>(),
         .pinned = pinned,
         .flop = 2 * live.multiply_adds(),
         .bytes = live.element_bytes(),
         .make_set =
             [problem](std::uint64_t seed) { return std::make_unique<GemmSet>(problem, seed); },
         .floor_dtype = problem.kind.codes ? "fp8" : "bf16"});
  };
  add("");
  for (const Config& config : harness::device_gemm_configs(problem.kind)) {
    cases.front().candidates.push_back({.config = config});
    problem.config = config;
    add(support::describe(config));
  }
  return cases;
}

const Operator grouped_gemm("grouped_gemm", cases_of);

}  // namespace
}  // namespace cohort::bench
