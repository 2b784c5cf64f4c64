#include "grouped_gemm/reference.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/error.hpp"
#include "support/parallel.hpp"
#include "support/random.hpp"

namespace cohort::harness {
namespace {

using support::DeviceMatrix;

Indices sample(std::int64_t extent, std::int64_t spacing, support::Random& random) {
  Indices indices;
  for (std::int64_t first = 0; first < extent; first += spacing) {
    indices.push_back(random.between(first, std::min(first + spacing, extent) - 1));
  }
  if (indices.back() != extent - 1) indices.push_back(extent - 1);
  return indices;
}

bool sums_as_hopper_fp8(const GemmKind& kind) {
  return kind.codes && kind.codes->a != CodeType::int8 &&
         support::device_info().target == Target::sm_90;
}

void multiply(support::ReferenceSum& sum, double factor) {
  sum.value *= factor;
  sum.magnitude *= std::abs(factor);
  sum.extra_error *= std::abs(factor);
}

void verify_group(const GemmOperands& operands, int group, std::int64_t spacing, bool is_hopper_fp8,
                  const ReferenceEpilogue& epilogue, Verification& verification) {
  const DeviceMatrix& e = operands.e.groups[group];
  if (e.empty()) return;
  support::Random random(group);
  const Indices rows = sample(e.rows, spacing, random);
  const Indices columns = sample(e.columns, spacing, random);
  const std::int64_t k = operands.a_inputs[group].depth;
  const std::vector<double> a_rows = operands.a_inputs[group].download(rows);
  const std::vector<double> b_columns = operands.b_inputs[group].download(columns);
  std::vector<std::vector<double>> d_rows;
  d_rows.reserve(operands.ds.size());
  for (const GemmOperand& d : operands.ds) d_rows.push_back(download_rows(d.groups[group], rows));
  const std::vector<double> e_rows = download_rows(e, rows);

  const std::int64_t width = std::ssize(columns);
  const auto mismatch = [&](std::int64_t at) -> std::string {
    const std::int64_t i = at / width;
    const std::int64_t j = at % width;
    support::ReferenceSum sum;
    for (std::int64_t p = 0; p < k; ++p) sum.add(a_rows[(i * k) + p] * b_columns[(j * k) + p]);
    if (is_hopper_fp8) sum.extra_error = hopper_fp8_error(sum);
    for (const std::vector<double>& d : d_rows) multiply(sum, d[(i * e.columns) + columns[j]]);
    if (epilogue) epilogue(sum, {static_cast<int>(rows[i]), static_cast<int>(columns[j]), group});

    const double result = e_rows[(i * e.columns) + columns[j]];
    if (support::agrees(result, e.type, sum)) return {};
    return support::text("group ", group, ", row ", rows[i], ", column ", columns[j], " is ",
                         result, ", not within ", support::tolerance(e.type, sum), " of ",
                         sum.value);
  };
  const std::int64_t count = std::ssize(rows) * width;
  const support::Mismatches wrong = support::find_mismatches(count, 1.0 * count * k, mismatch);
  if (verification.wrong == 0) verification.first_mismatch = wrong.first;
  verification.checked += count;
  verification.wrong += wrong.count;
}

}  // namespace

std::int64_t affordable_spacing(const GemmProblem& problem) {
  // In multiply-adds. Fetching and decoding an element costs several.
  constexpr double budget = 1.2e9;
  constexpr double fetch = 10;
  const auto cost = [&](double spacing) {
    double sum = 0;
    for (const GroupShape& group : problem.groups) {
      const auto rows = std::floor(static_cast<double>(group.m) / spacing);
      const auto columns = std::floor(static_cast<double>(group.n) / spacing);
      const auto k = static_cast<double>(group.k);
      sum += (rows * columns * k) +
             (fetch * (((rows + columns) * k) + (rows * static_cast<double>(group.n))));
    }
    return sum;
  };
  std::int64_t spacing = 1;
  while (cost(static_cast<double>(spacing)) > budget) spacing *= 2;
  return spacing;
}

Verification verify(const GemmOperands& operands, std::int64_t spacing,
                    const ReferenceEpilogue& epilogue) {
  Verification verification;
  const bool is_hopper_fp8 = sums_as_hopper_fp8(operands.call.kind);
  for (int group = 0; group < std::ssize(operands.e.groups); ++group) {
    verify_group(operands, group, spacing, is_hopper_fp8, epilogue, verification);
  }
  return verification;
}

}  // namespace cohort::harness
