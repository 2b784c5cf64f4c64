#include "test/gemm/random_problem.hpp"

namespace cohort::test {
namespace {

std::int64_t next_multiple(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

std::int64_t random_extent(std::int64_t most, std::int64_t multiple, support::Random& random) {
  std::int64_t extent = random.between(1, most);
  if (random.one_in(3)) extent = random.between(1, 20);
  if (random.one_in(6)) extent = random.pick({64, 128}) + random.between(-1, 1);
  if (random.one_in(12)) extent = 0;
  return next_multiple(extent, multiple);
}

support::Placement random_placement(ElementType type, Alignment alignment,
                                    support::Random& random) {
  const std::size_t unit = alignment == Alignment::none ? size_of(type) : 16;
  return {.misalignment = unit * random.between(0, 3), .guarded = random.one_in(2)};
}

std::int64_t chunk_elements(const GemmKind& kind) { return 16 / size_of(kind.in); }

void draw_groups(GemmProblem& problem, Alignment alignment, support::Random& random) {
  const GemmKind& kind = problem.kind;
  const std::int64_t most = support::is_emulator() ? 150 : 330;
  const std::int64_t multiple = alignment == Alignment::full ? chunk_elements(kind) : 1;
  const auto extent = [&] { return random_extent(most, multiple, random); };
  // Codes get several blocks of scales.
  const auto depth = [&] {
    const bool has_fp4 = kind.a().code == CodeType::fp4 || kind.b().code == CodeType::fp4;
    return random_extent(kind.codes ? 3 * most : most, has_fp4 ? 2 * multiple : multiple, random);
  };
  problem.groups.resize(random.between(1, 4));
  for (GroupShape& group : problem.groups) group = {extent(), extent(), depth()};
  if (is_list(problem.mode)) return;
  const GroupShape first = problem.groups[0];
  for (GroupShape& group : problem.groups) {
    if (problem.mode == GemmMode::ragged_k) {
      group = {first.m, first.n, random_extent(most, 1, random)};
    } else {
      group = {random_extent(most, 1, random), first.n, first.k};
    }
  }
  problem.unused_rows = random.one_in(2) ? extent() : 0;
  problem.zero_unused_rows = problem.mode == GemmMode::ragged_m && random.one_in(2);
}

}  // namespace

std::vector<std::optional<ScaleFormat>> scale_formats_of(const GemmKind& kind) {
  std::vector<std::optional<ScaleFormat>> formats{std::nullopt};
  if (!kind.codes) return formats;
  using enum ScaleLayout;
  const auto add = [&](Grouping grouping, std::initializer_list<ScaleLayout> layouts) {
    for (const ScaleLayout layout : layouts) formats.emplace_back(ScaleFormat{grouping, layout});
  };
  const auto plain = {row_major, transposed, padded_columns, column_major};
  if (kind.is_mx()) {
    add(Grouping::per_32, plain);
    add(Grouping::per_32, {mx_shuffled, mx_n32k4, aiter_mx_shuffled});
    return formats;
  }
  add(Grouping::per_matrix, {row_major});
  add(Grouping::per_row, plain);
  if (kind.codes->scaling == Scaling::block) {
    add(Grouping::per_block, plain);
    add(Grouping::per_128, plain);
  }
  return formats;
}

void pad_strides(GemmProblem& problem, std::int64_t multiple, std::int64_t gap) {
  const auto stride = [&](const support::DeviceMatrix& matrix) {
    return next_multiple(matrix.line_length() + gap, multiple);
  };
  for (std::size_t i = 0; i < problem.groups.size(); ++i) {
    const auto [a, b, e] = matrices_of(problem, problem.stored_shape(i));
    problem.groups[i].a_stride = stride(a);
    problem.groups[i].b_stride = problem.kind.b().is_preshuffled ? 0 : stride(b);
    problem.groups[i].e_stride = stride(e);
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
  if (mode == GemmMode::masked) problem.e_layout = Layout::row_major;
  draw_groups(problem, alignment, random);
  const std::vector<std::optional<ScaleFormat>> formats = scale_formats_of(kind);
  problem.a_scales = formats[random.bits() % formats.size()];
  problem.b_scales = formats[random.bits() % formats.size()];

  if (alignment != Alignment::strides && random.one_in(2)) return problem;
  const std::int64_t multiple = alignment == Alignment::none ? 1 : chunk_elements(kind);
  pad_strides(problem, multiple, random.between(0, 9));
  if (!is_list(mode) && random.one_in(2)) {
    const harness::GroupMatrices matrices = matrices_of(problem, problem.stored_shape(0));
    const support::DeviceMatrix& stacked = mode == GemmMode::ragged_k ? matrices.e : matrices.b;
    problem.group_stride = (stacked.lines() * stacked.pitch()) + (multiple * random.between(1, 5));
  }
  return problem;
}

}  // namespace cohort::test
