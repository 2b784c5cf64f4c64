#include "grouped_gemm/operands.hpp"

#include <cmath>
#include <limits>

#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::example {
namespace {

using support::DeviceMatrix;

/// Matrices and their offsets in a buffer that is yet to be allocated.
class Arrangement {
 public:
  void add_at(double offset, const DeviceMatrix& matrix) {
    matrices_.push_back(matrix);
    offsets_.push_back(offset);
    if (!matrix.empty()) bytes_ = offset + matrix.span_bytes();
  }

  /// Aligned like an allocation of its own, after a gap in which a stray write shows.
  void add(const DeviceMatrix& matrix) {
    constexpr double alignment = 256;
    add_at(bytes_ == 0 ? 0 : (std::ceil(bytes_ / alignment) + 1) * alignment, matrix);
  }

  [[nodiscard]] double bytes() const { return bytes_; }

  [[nodiscard]] GemmOperand allocate(support::Placement placement) const {
    GemmOperand operand{support::DeviceBuffer(static_cast<std::size_t>(bytes_), placement),
                        matrices_};
    for (std::size_t i = 0; i < matrices_.size(); ++i) {
      if (matrices_[i].empty()) continue;
      operand.groups[i].data = operand.buffer.data() + static_cast<std::size_t>(offsets_[i]);
    }
    return operand;
  }

 private:
  std::vector<DeviceMatrix> matrices_;
  std::vector<double> offsets_;
  double bytes_ = 0;
};

struct Arrangements {
  Arrangement a, b, e;

  void allocate(const GemmProblem& problem, GemmOperands& operands) const {
    support::require_device_memory(a.bytes() + b.bytes() + e.bytes(),
                                   "the problem (A, B and E at these sizes and strides)");
    operands.a = a.allocate(problem.a_placement);
    operands.b = b.allocate(problem.b_placement);
    operands.e = e.allocate(problem.e_placement);
  }
};

ListArguments set_up_list(const GemmProblem& problem, GemmOperands& operands) {
  Arrangements arrangements;
  for (const GroupShape& shape : problem.groups) {
    const GroupMatrices matrices = matrices_of(problem, shape);
    arrangements.a.add(matrices.a);
    arrangements.b.add(matrices.b);
    arrangements.e.add(matrices.e);
  }
  arrangements.allocate(problem, operands);

  ListArguments list{{}, problem.e_layout, problem.kbatch, problem.persistent};
  for (std::size_t i = 0; i < problem.groups.size(); ++i) {
    const GroupShape& shape = problem.groups[i];
    list.groups.push_back({operands.a.groups[i].data, operands.b.groups[i].data,
                           operands.e.groups[i].data, shape.m, shape.n, shape.k, shape.a_stride,
                           shape.b_stride, shape.e_stride});
  }
  return list;
}

std::vector<std::int32_t> row_ends_of(const GemmProblem& problem) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  std::vector<std::int32_t> ends;
  std::int64_t end = 0;
  for (const GroupShape& shape : problem.groups) {
    end += shape.m;
    if (end > most) support::fail("the sum of M = ", end, ": must be at most ", most);
    ends.push_back(static_cast<std::int32_t>(end));
  }
  return ends;
}

/// Replaces an operand's one packed matrix by a slice for each group.
void slice(GemmOperand& operand, const GemmProblem& problem) {
  const DeviceMatrix packed = operand.groups.front();
  operand.groups.clear();
  std::int64_t first = 0;
  for (const GroupShape& shape : problem.groups) {
    operand.groups.push_back(packed.slice_rows(first, shape.m));
    first += shape.m;
  }
}

RaggedArguments set_up_ragged(const GemmProblem& problem, GemmOperands& operands) {
  GroupShape packed = problem.groups.at(0);
  const std::vector<std::int32_t> ends = row_ends_of(problem);
  packed.m = ends.back() + problem.unused_rows;

  const GroupMatrices matrices = matrices_of(problem, packed);
  const double b_group_stride =
      problem.b_group_stride != 0
          ? static_cast<double>(problem.b_group_stride)
          : static_cast<double>(matrices.b.lines()) * static_cast<double>(matrices.b.pitch());
  Arrangements arrangements;
  arrangements.a.add(matrices.a);
  arrangements.e.add(matrices.e);
  for (std::size_t i = 0; i < ends.size(); ++i) {
    arrangements.b.add_at(static_cast<double>(i * size_of(problem.kind.in)) * b_group_stride,
                          matrices.b);
  }
  arrangements.allocate(problem, operands);
  operands.row_ends = support::DeviceBuffer(ends, {.guarded = problem.a_placement.guarded});
  operands.unused_e = operands.e.groups.front().slice_rows(ends.back(), problem.unused_rows);

  const RaggedArguments ragged{.a = operands.a.groups.front().data,
                               .b = operands.b.groups.front().data,
                               .e = operands.e.groups.front().data,
                               .row_ends = operands.row_ends.data<std::int32_t>(),
                               .groups = std::ssize(ends),
                               .max_rows = packed.m,
                               .n = packed.n,
                               .k = packed.k,
                               .a_stride = packed.a_stride,
                               .b_stride = packed.b_stride,
                               .e_stride = packed.e_stride,
                               .b_group_stride = problem.b_group_stride,
                               .e_layout = problem.e_layout,
                               .kbatch = problem.kbatch,
                               .persistent = problem.persistent,
                               .zero_unused_rows = problem.zero_unused_rows};
  slice(operands.a, problem);
  slice(operands.e, problem);
  return ragged;
}

}  // namespace

GemmOperands::GemmOperands(const GemmProblem& problem)
    : call{.kind = problem.kind, .config = problem.config} {
  if (problem.mode == GemmMode::list) {
    call.arguments = set_up_list(problem, *this);
  } else {
    call.arguments = set_up_ragged(problem, *this);
  }
}

void GemmOperands::fill_random(std::uint64_t seed) {
  const support::ElementType type = call.kind.in;
  support::fill_random(a.buffer.data(), type, a.buffer.bytes() / size_of(type), 2 * seed);
  support::fill_random(b.buffer.data(), type, b.buffer.bytes() / size_of(type), (2 * seed) + 1);
}

}  // namespace cohort::example
