#include "test/conv/harness.hpp"

#include <array>
#include <iterator>
#include <limits>
#include <optional>

#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::test {

using support::text;

ConvShape square(std::int64_t batch, std::int64_t groups, std::int64_t in_channels,
                 std::int64_t out_channels, const ConvAxis& axis) {
  return {batch, groups, in_channels, out_channels, {}, axis, axis};
}

ConvAxis padded(std::int64_t size, std::int64_t filter, std::int64_t pad, std::int64_t stride) {
  return {.size = size, .filter = filter, .stride = stride, .pad_before = pad, .pad_after = pad};
}

std::vector<Config> device_configs(const ConvProblem& problem) {
  std::vector<Config> configs = precompiled::configs(problem.call());
  const Target target = support::device_info().target;
  std::erase_if(configs, [&](const Config& config) { return config.target != target; });
  return configs;
}

ConvTrial::ConvTrial(const ConvProblem& given, std::uint64_t seed)
    : problem(given),
      operands(problem),
      // A workspace may have any alignment.
      workspace(precompiled::workspace_bytes(operands.call), {.misalignment = seed % 256}) {
  constexpr std::int64_t slow_to_draw = 1 << 21;
  support::Random seeds(seed);
  for (harness::DeviceTensor* input : operands.inputs()) {
    const std::int64_t elements = harness::count(input->layout.sizes);
    if (elements > slow_to_draw) {
      input->fill_random(seeds.bits());
    } else {
      input->upload(support::random_values(input->layout.type, elements, seeds.bits()));
    }
  }
}

Status ConvTrial::enqueue() const {
  return precompiled::run(operands.call, workspace.workspace(), stream.handle());
}

ConvPlan ConvTrial::plan() const {
  ConvPlan planned{};
  support::check(precompiled::plan(operands.call, planned));
  return planned;
}

bool ConvTrial::fits_its_config() const {
  ConvPlan planned{};
  return !problem.config || problem.config->loader == Loader::element ||
         precompiled::plan(operands.call, planned).code() != StatusCode::invalid_argument;
}

bool ConvTrial::takes(std::string_view algorithm) const {
  return std::string_view(plan().algorithm).starts_with(algorithm);
}

testing::AssertionResult ConvTrial::runs_right_by(std::string_view algorithm) const {
  return takes(algorithm) ? runs_right() : failure(text("it does not take ", algorithm));
}

testing::AssertionResult ConvTrial::runs_right() const {
  if (const Status status = enqueue(); !status) return failure(status.message());
  return is_right();
}

testing::AssertionResult ConvTrial::is_right(const harness::ConvReferenceEpilogue& epilogue) const {
  stream.synchronize();
  const harness::ConvVerification outcome = harness::verify(operands, checked_terms, epilogue);
  if (outcome.wrong != 0) {
    return failure(text(outcome.wrong, " of ", outcome.checked, " elements are wrong; ",
                        outcome.first_mismatch));
  }
  if (!operands.result().gaps_are_untouched()) return failure("a write beside the result");
  for (const auto* buffer :
       {&operands.x.buffer, &operands.w.buffer, &operands.y.buffer, &workspace}) {
    if (!buffer->guards_intact()) return failure("guard bytes were overwritten");
  }
  return testing::AssertionSuccess();
}

bool ConvTrial::wrote_nothing() const {
  return support::is_poison(result_bits()) && support::is_poison(workspace.download());
}

std::vector<std::byte> ConvTrial::result_bits() const { return result().bytes; }

harness::HostTensor ConvTrial::result() const {
  stream.synchronize();
  return operands.result().download();
}

void ConvTrial::fill(harness::DeviceTensor& input,
                     const std::function<double(const Index&)>& value) {
  std::vector<double> values;
  harness::for_each_index(input.layout.sizes,
                          [&](const Index& at) { values.push_back(value(at)); });
  input.upload(values);
}

void ConvTrial::spoil(harness::DeviceTensor& input, std::int64_t count) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array nonfinite{infinity, -infinity, std::numeric_limits<double>::quiet_NaN()};
  std::vector<double> values = input.download().values();
  const std::int64_t last = std::ssize(values) - 1;
  support::Random random(count);
  for (std::int64_t i = 0; i < count; ++i) {
    values[i < 2 ? i * last : random.between(0, last)] = nonfinite[i % nonfinite.size()];
  }
  input.upload(values);
}

testing::AssertionResult ConvTrial::failure(const std::string& what) const {
  ConvPlan planned{};
  const bool has_plan = static_cast<bool>(precompiled::plan(operands.call, planned));
  const auto place = [](const harness::DeviceTensor& tensor) {
    return text(harness::describe(tensor.layout.strides), '+',
                reinterpret_cast<std::uintptr_t>(tensor.data()) % 256);
  };
  return testing::AssertionFailure()
         << what << "\n  problem: " << name(problem.direction) << ' ' << describe(problem)
         << "\n  strides and misalignment: x " << place(operands.x) << ", w " << place(operands.w)
         << ", y " << place(operands.y)
         << "\n  kernel: " << (has_plan ? harness::describe(planned) : "none");
}

testing::AssertionResult runs_right_in_all_directions(ConvProblem problem) {
  for (const Direction direction : all_directions) {
    problem.direction = direction;
    if (auto result = runs_right(problem); !result) return result;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult runs_right_in_every_kernel(ConvProblem problem, double checked_terms) {
  std::vector<std::optional<Config>> choices{problem.config};
  std::ranges::copy(device_configs(problem), std::back_inserter(choices));
  // Sparse memory may still hold the last trial's result, so each has data of its own.
  std::uint64_t seed = 0;
  for (const std::optional<Config>& config : choices) {
    problem.config = config;
    ConvTrial trial(problem, ++seed);
    trial.checked_terms = checked_terms;
    if (!trial.fits_its_config()) continue;
    if (auto result = trial.runs_right(); !result) return result;
  }
  return testing::AssertionSuccess();
}

}  // namespace cohort::test
