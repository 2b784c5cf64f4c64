#include "grouped_gemm/reference.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::example {
namespace {

using support::DeviceMatrix;
using Indices = std::vector<std::int64_t>;

Indices sample(std::int64_t extent, std::int64_t spacing, support::Random& random) {
  Indices indices;
  for (std::int64_t first = 0; first < extent; first += spacing) {
    indices.push_back(random.between(first, std::min(first + spacing, extent) - 1));
  }
  if (indices.back() != extent - 1) indices.push_back(extent - 1);
  return indices;
}

std::vector<double> download_rows(const DeviceMatrix& matrix, const Indices& rows) {
  if (std::ssize(rows) == matrix.rows) return matrix.download();
  std::vector<double> values;
  values.reserve(rows.size() * matrix.columns);
  for (const std::int64_t row : rows) {
    const std::vector<double> line = matrix.slice_rows(row, 1).download();
    values.insert(values.end(), line.begin(), line.end());
  }
  return values;
}

void verify_group(const GemmOperands& operands, int group, std::int64_t spacing,
                  const ReferenceEpilogue& epilogue, Verification& verification) {
  const DeviceMatrix& e = operands.e.groups[group];
  if (e.empty()) return;
  support::Random random(group);
  const Indices rows = sample(e.rows, spacing, random);
  const Indices columns = sample(e.columns, spacing, random);
  const std::int64_t k = operands.a.groups[group].columns;
  const std::vector<double> a_rows = download_rows(operands.a.groups[group], rows);
  const std::vector<double> b_columns =
      download_rows(operands.b.groups[group].transposed(), columns);
  const std::vector<double> e_rows = download_rows(e, rows);

  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
      support::ReferenceSum sum;
      for (std::int64_t p = 0; p < k; ++p) sum.add(a_rows[(i * k) + p] * b_columns[(j * k) + p]);
      if (epilogue) epilogue(sum, {static_cast<int>(rows[i]), static_cast<int>(columns[j]), group});

      const double result = e_rows[(i * e.columns) + columns[j]];
      ++verification.checked;
      if (support::agrees(result, e.type, sum) || ++verification.wrong > 1) continue;
      verification.first_mismatch =
          support::text("group ", group, ", row ", rows[i], ", column ", columns[j], " is ", result,
                        ", not within ", support::tolerance(e.type, sum), " of ", sum.value);
    }
  }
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
  for (int group = 0; group < std::ssize(operands.e.groups); ++group) {
    verify_group(operands, group, spacing, epilogue, verification);
  }
  return verification;
}

}  // namespace cohort::example
