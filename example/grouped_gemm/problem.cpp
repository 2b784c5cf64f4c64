#include "grouped_gemm/problem.hpp"

#include <sstream>

#include "support/describe.hpp"

namespace cohort::example {

double GemmProblem::multiply_adds() const {
  double count = 0;
  for (const GroupShape& group : groups) {
    count += static_cast<double>(group.m * group.n) * static_cast<double>(group.k);
  }
  return count;
}

double GemmProblem::element_bytes() const {
  const auto in_size = static_cast<double>(size_of(kind.in));
  const auto out_size = static_cast<double>(size_of(kind.out));
  double bytes = 0;
  for (const GroupShape& group : groups) {
    bytes += static_cast<double>((group.m + group.n) * group.k) * in_size;
    bytes += static_cast<double>(group.m * group.n) * out_size;
  }
  return bytes;
}

GroupMatrices matrices_of(const GemmProblem& problem, const GroupShape& shape) {
  const GemmKind& kind = problem.kind;
  const auto by_rows = [](Layout layout) { return layout == Layout::row_major; };
  return {{nullptr, kind.in, shape.m, shape.k, by_rows(kind.a_layout), shape.a_stride},
          {nullptr, kind.in, shape.k, shape.n, by_rows(kind.b_layout), shape.b_stride},
          {nullptr, kind.out, shape.m, shape.n, by_rows(problem.e_layout), shape.e_stride}};
}

const char* name(GemmMode mode) { return mode == GemmMode::list ? "list" : "ragged_m"; }

std::string describe(const GemmProblem& problem) {
  constexpr std::size_t most_groups_shown = 8;
  std::ostringstream out;
  out << name(problem.mode) << ' ' << describe(problem.kind)
      << (problem.e_layout == Layout::row_major ? 'R' : 'C') << " kbatch=" << problem.kbatch
      << " persistent=" << problem.persistent
      << " config=" << (problem.config ? support::describe(*problem.config) : "automatic")
      << " misalignment=" << problem.a_placement.misalignment << ','
      << problem.b_placement.misalignment << ',' << problem.e_placement.misalignment;
  if (problem.mode == GemmMode::ragged_m) {
    out << " unused_rows=" << problem.unused_rows
        << " zero_unused_rows=" << problem.zero_unused_rows
        << " b_group_stride=" << problem.b_group_stride;
  }
  out << ' ' << problem.groups.size() << " groups (m n k; strides):";
  for (std::size_t i = 0; i < problem.groups.size() && i < most_groups_shown; ++i) {
    const GroupShape& group = problem.groups[i];
    out << " (" << group.m << ' ' << group.n << ' ' << group.k << "; " << group.a_stride << ' '
        << group.b_stride << ' ' << group.e_stride << ')';
  }
  return out.str();
}

}  // namespace cohort::example
