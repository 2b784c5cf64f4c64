// Entries have dtype, M (a list) and N and K: lists for the list form, scalars for ragged M.
// They may also set kbatch and persistent.
#include "benchmark/case.hpp"
#include "grouped_gemm/operands.hpp"
#include "grouped_gemm/reference.hpp"
#include "support/describe.hpp"
#include "support/error.hpp"

namespace cohort::bench {
namespace {

using example::GemmProblem;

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
    return example::verify(operands_, example::tile_spacing).first_mismatch;
  }

  [[nodiscard]] std::string describe_plan() const override {
    return support::describe(plan_.config);
  }

 private:
  example::GemmOperands operands_;
  Plan plan_{};
  support::DeviceBuffer workspace_;
};

GemmProblem problem_of(const Json& workload) {
  const auto dtype = workload.at("dtype").get<std::string>();
  if (dtype != "fp16" && dtype != "bf16") throw Unsupported("cohort has no GEMM for " + dtype);
  const bool is_ragged = workload.at("N").is_number() && workload.at("K").is_number();
  GemmProblem problem{
      .mode = is_ragged ? example::GemmMode::ragged_m : example::GemmMode::list,
      .kind = {dtype == "fp16" ? support::ElementType::f16 : support::ElementType::bf16},
      .kbatch = workload.value("kbatch", 1),
      .persistent = workload.value("persistent", true)};

  const std::size_t groups = workload.at("M").size();
  if (groups == 0) support::fail("M = []: must have an entry for each group");
  const auto size = [&](const char* key, std::size_t group) {
    const Json& sizes = workload.at(key);
    if (sizes.is_array() && sizes.size() != groups) {
      support::fail(key, " has ", sizes.size(), " entries: must have as many as M, ", groups);
    }
    const Json& value = sizes.is_array() ? sizes[group] : sizes;
    if (!value.is_number_integer() || value < 0 || value > example::max_size) {
      support::fail(key, " = ", value, ": must be an integer from 0 to ", example::max_size);
    }
    return value.get<std::int64_t>();
  };
  for (std::size_t i = 0; i < groups; ++i) {
    problem.groups.push_back({size("M", i), size("N", i), size("K", i)});
  }
  return problem;
}

std::vector<Case> cases_of(const Json& workload) {
  GemmProblem problem = problem_of(workload);
  // The weights of a group without rows need not be read.
  GemmProblem live = problem;
  std::erase_if(live.groups, [](const example::GroupShape& group) { return group.m == 0; });

  std::vector<Case> cases;
  const auto add = [&](const std::string& pinned) {
    cases.push_back({workload.at("name").get<std::string>(), pinned, 2 * live.multiply_adds(),
                     live.element_bytes(), [problem](std::uint64_t seed) {
                       return std::make_unique<GemmSet>(problem, seed);
                     }});
  };
  add("");
  for (const Config& config : example::device_gemm_configs()) {
    problem.config = config;
    add(support::describe(config));
  }
  return cases;
}

const Operator grouped_gemm("grouped_gemm", cases_of);

}  // namespace
}  // namespace cohort::bench
