#include "test/gemm/random_problem.hpp"

namespace cohort::test {
namespace {

constexpr std::int64_t chunk_elements = 8;

std::int64_t next_multiple(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

std::int64_t random_extent(Alignment alignment, support::Random& random) {
  const std::int64_t most = support::is_emulator() ? 150 : 330;
  std::int64_t extent = random.between(1, most);
  if (random.one_in(3)) extent = random.between(1, 20);
  if (random.one_in(6)) extent = random.pick({64, 128}) + random.between(-1, 1);
  if (random.one_in(12)) extent = 0;
  return alignment == Alignment::full ? next_multiple(extent, chunk_elements) : extent;
}

support::Placement random_placement(ElementType type, Alignment alignment,
                                    support::Random& random) {
  const std::size_t unit = alignment == Alignment::none ? size_of(type) : 16;
  return {.misalignment = unit * random.between(0, 3), .guarded = random.one_in(2)};
}

}  // namespace

void pad_strides(GemmProblem& problem, std::int64_t multiple, std::int64_t gap) {
  std::int64_t packed_rows = problem.unused_rows;
  for (const GroupShape& group : problem.groups) packed_rows += group.m;
  const auto stride = [&](Layout layout, std::int64_t rows, std::int64_t columns) {
    return next_multiple((layout == Layout::row_major ? columns : rows) + gap, multiple);
  };
  for (GroupShape& group : problem.groups) {
    const std::int64_t rows = problem.mode == GemmMode::list ? group.m : packed_rows;
    group.a_stride = stride(problem.kind.a_layout, rows, group.k);
    group.b_stride = stride(problem.kind.b_layout, group.k, group.n);
    group.e_stride = stride(problem.e_layout, rows, group.n);
  }
}

GemmProblem random_problem(const GemmKind& kind, GemmMode mode, Alignment alignment,
                           support::Random& random) {
  GemmProblem problem{.mode = mode,
                      .kind = kind,
                      .e_layout = random.one_in(3) ? Layout::column_major : Layout::row_major,
                      .kbatch = random.pick({1, 1, 1, 2, 3, 5}),
                      .persistent = random.one_in(2),
                      .a_placement = random_placement(kind.in, alignment, random),
                      .b_placement = random_placement(kind.in, alignment, random),
                      .e_placement = random_placement(kind.out, alignment, random)};
  const auto extent = [&] { return random_extent(alignment, random); };
  problem.groups.resize(random.between(1, 4));
  for (GroupShape& group : problem.groups) group = {extent(), extent(), extent()};
  if (mode == GemmMode::ragged_m) {
    for (GroupShape& group : problem.groups) {
      group.n = problem.groups[0].n;
      group.k = problem.groups[0].k;
    }
    problem.unused_rows = random.one_in(2) ? extent() : 0;
    problem.zero_unused_rows = random.one_in(2);
  }

  if (alignment != Alignment::strides && random.one_in(2)) return problem;
  const std::int64_t multiple = alignment == Alignment::none ? 1 : chunk_elements;
  pad_strides(problem, multiple, random.between(0, 9));
  if (mode == GemmMode::ragged_m && random.one_in(2)) {
    const GroupShape& group = problem.groups[0];
    const std::int64_t lines = kind.b_layout == Layout::row_major ? group.k : group.n;
    problem.group_stride = (lines * group.b_stride) + (multiple * random.between(1, 5));
  }
  return problem;
}

}  // namespace cohort::test
