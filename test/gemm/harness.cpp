#include "test/gemm/harness.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "support/describe.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::test {

using support::DeviceMatrix;

std::vector<GroupShape> groups_of(const std::vector<std::int64_t>& rows, GroupShape shape) {
  std::vector<GroupShape> groups(rows.size(), shape);
  for (std::size_t i = 0; i < rows.size(); ++i) groups[i].m = rows[i];
  return groups;
}

std::vector<GroupShape> groups_of_depths(const std::vector<std::int64_t>& depths,
                                         GroupShape shape) {
  std::vector<GroupShape> groups(depths.size(), shape);
  for (std::size_t i = 0; i < depths.size(); ++i) groups[i].k = depths[i];
  return groups;
}

GemmProblem with_usual_scales(GemmProblem problem) {
  if (!problem.kind.codes) return problem;
  problem.a_scales =
      problem.b_scales = {problem.kind.is_mx() ? Grouping::per_32 : Grouping::per_row};
  if (problem.kind.codes->scaling == Scaling::block) {
    problem.a_scales = {Grouping::per_128};
    problem.b_scales = {Grouping::per_block};
  }
  return problem;
}

Loader loader_for(const GemmProblem& problem) {
  Plan plan{};
  support::check(harness::GemmOperands(problem).call.plan(plan));
  return plan.config.loader;
}

std::vector<GemmMode> modes_of(const GemmKind& kind) {
  std::vector modes{GemmMode::list, GemmMode::ragged_m, GemmMode::device_list};
  if (kind.a_layout == Layout::row_major) modes.push_back(GemmMode::masked);
  if (!kind.codes && kind.b_layout != Layout::preshuffled) modes.push_back(GemmMode::ragged_k);
  return modes;
}

testing::AssertionResult sample_is_right(const GemmProblem& problem, std::int64_t spacing) {
  harness::GemmOperands operands(problem);
  operands.fill_random(1);
  const support::DeviceBuffer workspace(operands.call.workspace_bytes());
  const support::DeviceStream stream;
  support::check(operands.call.run(workspace.workspace(), stream));
  stream.synchronize();
  const harness::Verification verification = harness::verify(operands, spacing);
  const bool guards_intact = operands.e.buffer.guards_intact() && workspace.guards_intact();
  return testing::AssertionResult(verification.checked > 0 && verification.wrong == 0 &&
                                  guards_intact)
         << verification.wrong << " of " << verification.checked << " elements are wrong; "
         << verification.first_mismatch << (guards_intact ? "" : "; guard bytes were overwritten")
         << "\n  problem: " << describe(problem);
}

testing::AssertionResult runs_right_or_is_refused(const GemmProblem& problem) {
  const GemmTrial trial(problem);
  const Status status = trial.enqueue();
  if (status) return trial.is_right();
  if (problem.config->loader != Loader::element && status.code() == StatusCode::invalid_argument &&
      trial.wrote_nothing()) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status.message() << "\n  problem: " << describe(problem);
}

GemmTrial::GemmTrial(GemmProblem given, std::uint64_t seed)
    : problem(std::move(given)),
      operands(problem),
      // A workspace may have any alignment.
      workspace(operands.call.workspace_bytes(),
                {.misalignment = seed % 256, .guarded = problem.e_placement.guarded}) {
  support::Random random(seed);
  for (const harness::GemmInput& input : operands.a_inputs) input.randomize(random);
  for (const harness::GemmInput& input : operands.b_inputs) input.randomize(random);
  for (const harness::GemmOperand& d : operands.ds) {
    for (const DeviceMatrix& matrix : d.groups) {
      matrix.upload(
          support::random_values(matrix.type, matrix.rows * matrix.columns, random.bits()));
    }
  }
}

support::Graph GemmTrial::capture() const {
  return {stream, [this] { support::check(enqueue()); }};
}

testing::AssertionResult GemmTrial::runs_right() const {
  if (const Status status = enqueue(); !status) return failure(status.message());
  return is_right();
}

testing::AssertionResult GemmTrial::is_right(const harness::ReferenceEpilogue& epilogue) const {
  stream.synchronize();
  const harness::Verification verification = harness::verify(operands, 1, epilogue);
  if (verification.wrong != 0) {
    return failure(support::text(verification.wrong, " of ", verification.checked,
                                 " elements are wrong; ", verification.first_mismatch));
  }
  if (problem.zero_unused_rows &&
      std::ranges::any_of(operands.unused_e.download(), [](double value) { return value != 0; })) {
    return failure("the unused rows are not all zero");
  }
  if (std::ranges::any_of(operands.skipped.download<std::int32_t>(), std::identity())) {
    return failure("a group is not reported as done");
  }
  if (!problem.e_placement.sparse && !gaps_are_untouched()) {
    return failure("E's buffer was written outside the results");
  }
  for (const auto* buffer : {&operands.a.buffer, &operands.b.buffer, &operands.e.buffer,
                             &operands.group_table, &operands.skipped, &workspace}) {
    if (!buffer->guards_intact()) return failure("guard bytes were overwritten");
  }
  return testing::AssertionSuccess();
}

bool GemmTrial::wrote_nothing() const {
  return support::is_poison(result_bits()) && support::is_poison(workspace.download());
}

std::vector<std::byte> GemmTrial::result_bits() const {
  stream.synchronize();
  return operands.e.buffer.download();
}

bool GemmTrial::gaps_are_untouched() const {
  std::vector<std::byte> bytes = result_bits();
  std::vector<DeviceMatrix> results = operands.e.groups;
  if (problem.zero_unused_rows) results.push_back(operands.unused_e);
  for (const DeviceMatrix& matrix : results) {
    if (matrix.empty()) continue;
    const std::size_t size = size_of(matrix.type);
    std::byte* first = bytes.data() + (matrix.data - operands.e.buffer.data());
    for (std::int64_t line = 0; line < matrix.lines(); ++line) {
      std::fill_n(first + (line * matrix.pitch() * size), matrix.line_length() * size,
                  std::byte{support::poison_byte});
    }
  }
  return support::is_poison(bytes);
}

testing::AssertionResult GemmTrial::failure(const std::string& what) const {
  Plan plan{};
  const std::string kernel = operands.call.plan(plan) ? support::describe(plan.config) : "none";
  return testing::AssertionFailure()
         << what << "\n  problem: " << describe(problem) << "\n  kernel: " << kernel;
}

}  // namespace cohort::test
