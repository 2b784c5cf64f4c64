#include "grouped_gemm/problem.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "support/describe.hpp"

namespace cohort::harness {

GroupShape GemmProblem::stored_shape(std::size_t i) const {
  GroupShape shape = groups.at(i);
  if (is_list(mode)) return shape;
  const auto varying = mode == GemmMode::ragged_k ? &GroupShape::k : &GroupShape::m;
  std::int64_t extent = 0;
  for (const GroupShape& group : groups) {
    extent = mode == GemmMode::masked ? std::max(extent, group.m) : extent + group.*varying;
  }
  shape.*varying = extent + unused_rows;
  return shape;
}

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
    bytes += static_cast<double>((group.m * kind.a().stored_depth(group.k)) +
                                 (group.n * kind.b().stored_depth(group.k))) *
             in_size;
    bytes += static_cast<double>(group.m * group.n) * out_size;
  }
  return bytes;
}

GroupMatrices matrices_of(const GemmProblem& problem, const GroupShape& shape) {
  const GemmKind& kind = problem.kind;
  const auto by_rows = [](Layout layout) { return layout == Layout::row_major; };
  GroupMatrices matrices{
      {nullptr, kind.in, shape.m, kind.a().stored_depth(shape.k), by_rows(kind.a_layout),
       shape.a_stride},
      {nullptr, kind.in, kind.b().stored_depth(shape.k), shape.n, by_rows(kind.b_layout),
       shape.b_stride},
      {nullptr, kind.out, shape.m, shape.n, by_rows(problem.e_layout), shape.e_stride}};
  if (kind.b_layout == Layout::preshuffled) {
    const std::int64_t run = kind.b().shuffled_run();
    matrices.b.rows = (matrices.b.rows + run - 1) / run * run * shuffled_lines;
    matrices.b.columns = (shape.n + shuffled_lines - 1) / shuffled_lines;
  }
  return matrices;
}

const char* name(GemmMode mode) {
  constexpr std::array names{"list", "ragged_m", "ragged_k", "masked", "device_list"};
  return names.at(static_cast<std::size_t>(mode));
}

std::string describe(const GemmProblem& problem) {
  constexpr std::size_t most_groups_shown = 8;
  std::ostringstream out;
  out << name(problem.mode) << ' ' << describe(problem.kind)
      << (problem.e_layout == Layout::row_major ? 'R' : 'C') << " kbatch=" << problem.kbatch
      << " persistent=" << problem.persistent
      << " config=" << (problem.config ? support::describe(*problem.config) : "automatic")
      << " misalignment=" << problem.a_placement.misalignment << ','
      << problem.b_placement.misalignment << ',' << problem.e_placement.misalignment;
  if (!is_list(problem.mode)) {
    out << " unused_rows=" << problem.unused_rows
        << " zero_unused_rows=" << problem.zero_unused_rows
        << " group_stride=" << problem.group_stride;
  }
  if (problem.a_scales) out << " a_scales=" << describe(*problem.a_scales);
  if (problem.b_scales) out << " b_scales=" << describe(*problem.b_scales);
  out << ' ' << problem.groups.size() << " groups (m n k; strides):";
  for (std::size_t i = 0; i < problem.groups.size() && i < most_groups_shown; ++i) {
    const GroupShape& group = problem.groups[i];
    out << " (" << group.m << ' ' << group.n << ' ' << group.k << "; " << group.a_stride << ' '
        << group.b_stride << ' ' << group.e_stride << ')';
  }
  return out.str();
}

}  // namespace cohort::harness
