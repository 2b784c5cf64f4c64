#include "grouped_gemm/operands.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::harness {
namespace {

using support::DeviceBuffer;
using support::DeviceMatrix;

/// Each group's matrix and its offset in a buffer that is yet to be allocated.
class Arrangement {
 public:
  /// Aligned like an allocation of its own, after a gap in which a stray write shows.
  void add_apart(const DeviceMatrix& matrix) {
    constexpr double alignment = 256;
    add_at(bytes_ == 0 ? 0 : (std::ceil(bytes_ / alignment) + 1) * alignment, matrix);
  }

  /// As the next of a stack, where `room` is what each has. A stride of 0 means packed.
  void add_stacked(const DeviceMatrix& matrix, const DeviceMatrix& room, std::int64_t stride = 0) {
    const double elements =
        stride != 0 ? static_cast<double>(stride)
                    : static_cast<double>(room.lines()) * static_cast<double>(room.pitch());
    add_in(static_cast<double>(matrices_.size() * size_of(room.type)) * elements, room, matrix);
  }

  /// As the next rows, or the next columns, of `whole`.
  void add_packed(const DeviceMatrix& matrix, const DeviceMatrix& whole, bool as_rows) {
    const auto step = static_cast<double>(as_rows == whole.row_major ? whole.pitch() : 1);
    add_in(static_cast<double>(packed_ * size_of(whole.type)) * step, whole, matrix);
    packed_ += as_rows ? matrix.rows : matrix.columns;
    bytes_ = whole.span_bytes();
  }

  [[nodiscard]] double bytes() const { return bytes_; }

  [[nodiscard]] GemmOperand allocate(support::Placement placement) const {
    GemmOperand operand{DeviceBuffer(static_cast<std::size_t>(bytes_), placement), matrices_};
    for (std::size_t i = 0; i < matrices_.size(); ++i) {
      if (matrices_[i].empty()) continue;
      operand.groups[i].data = operand.buffer.data() + static_cast<std::size_t>(offsets_[i]);
    }
    return operand;
  }

 private:
  void add_at(double offset, const DeviceMatrix& matrix) {
    matrices_.push_back(matrix);
    offsets_.push_back(offset);
    if (!matrix.empty()) bytes_ = offset + matrix.span_bytes();
  }

  void add_in(double offset, const DeviceMatrix& room, DeviceMatrix matrix) {
    matrix.stride = room.pitch();
    add_at(offset, matrix);
    if (!room.empty()) bytes_ = offset + room.span_bytes();
  }

  std::vector<DeviceMatrix> matrices_;
  std::vector<double> offsets_;
  double bytes_ = 0;
  std::int64_t packed_ = 0;
};

void allocate_matrices(const GemmProblem& problem, GemmOperands& operands) {
  Arrangement a;
  Arrangement b;
  Arrangement e;
  const GroupMatrices whole =
      is_list(problem.mode) ? GroupMatrices{} : matrices_of(problem, problem.stored_shape(0));
  for (const GroupShape& shape : problem.groups) {
    const GroupMatrices own = matrices_of(problem, shape);
    if (problem.mode == GemmMode::ragged_m) {
      a.add_packed(own.a, whole.a, true);
      b.add_stacked(own.b, whole.b, problem.group_stride);
      e.add_packed(own.e, whole.e, true);
    } else if (problem.mode == GemmMode::ragged_k) {
      a.add_packed(own.a, whole.a, false);
      b.add_packed(own.b, whole.b, true);
      e.add_stacked(own.e, whole.e, problem.group_stride);
    } else if (problem.mode == GemmMode::masked) {
      a.add_stacked(own.a, whole.a);
      b.add_stacked(own.b, whole.b, problem.group_stride);
      e.add_stacked(own.e, whole.e);
    } else {
      a.add_apart(own.a);
      b.add_apart(own.b);
      e.add_apart(own.e);
    }
  }
  const int d_count = problem.kind.multiplies_by_ds ? 2 : 0;
  support::require_device_memory(a.bytes() + b.bytes() + ((1 + d_count) * e.bytes()),
                                 "the problem (A, B and E at these sizes and strides)");
  operands.a = a.allocate(problem.a_placement);
  operands.b = b.allocate(problem.b_placement);
  operands.e = e.allocate(problem.e_placement);
  for (int i = 0; i < d_count; ++i) operands.ds.push_back(e.allocate(problem.e_placement));
}

enum class Side : std::uint8_t { a, b };

/// Gives each input its scales, in one buffer where each matrix's follow the last one's.
DeviceBuffer allocate_scales(const GemmProblem& problem, Side side,
                             std::vector<GemmInput>& inputs) {
  const std::optional<ScaleFormat>& format = side == Side::a ? problem.a_scales : problem.b_scales;
  if (!format) return {};
  const bool has_room = side == Side::a && !is_list(problem.mode);
  const std::int64_t room = has_room ? problem.stored_shape(0).m : 0;
  const bool is_packed =
      has_room && problem.mode == GemmMode::ragged_m && format->grouping != Grouping::per_matrix;
  // Here a stack's scales are those of one tall matrix.
  const bool is_tall =
      format->layout == ScaleLayout::aiter_mx_shuffled && !is_list(problem.mode) && !is_packed;
  std::vector<std::size_t> offsets;
  std::size_t bytes = 0;
  std::int64_t first_row = 0;
  for (GemmInput& input : inputs) {
    const std::int64_t rows = has_room ? room : input.lines;
    input.scales = {.kind = problem.kind.is_mx() ? quant::ScaleKind::e8m0 : quant::ScaleKind::fp32,
                    .format = *format,
                    .rows = is_tall ? rows * std::ssize(inputs) : rows,
                    .depth = input.depth,
                    .live_rows = is_packed ? room : input.lines,
                    .first_row = first_row,
                    .lines = input.lines};
    offsets.push_back(is_packed || is_tall ? 0 : bytes);
    bytes = offsets.back() + input.scales->bytes();
    if (is_packed) first_row += input.lines;
    if (is_tall) first_row += rows;
  }
  DeviceBuffer buffer(bytes, {.guarded = problem.a_placement.guarded});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].scales->bytes() != 0) inputs[i].scales->data = buffer.data() + offsets[i];
  }
  return buffer;
}

detail::ScalesOf<void> scales_of(const GemmInput& input) {
  if (!input.scales) return {};
  return {reinterpret_cast<const float*>(input.scales->data), input.scales->format.grouping,
          input.scales->format.layout};
}

std::byte* start_of(const GemmOperand& operand) {
  return operand.buffer.bytes() == 0 ? nullptr : operand.buffer.data();
}

template <class T>
const T* upload_table(const std::vector<T>& table, const GemmProblem& problem, DeviceBuffer& to) {
  to = DeviceBuffer(table, {.guarded = problem.a_placement.guarded});
  return to.data<T>();
}

/// The ends of the groups, or in masked their row counts.
const std::int32_t* upload_extents(const GemmProblem& problem, GemmOperands& operands) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  const bool cuts_k = problem.mode == GemmMode::ragged_k;
  std::vector<std::int32_t> table;
  std::int64_t end = 0;
  for (const GroupShape& shape : problem.groups) {
    end = (problem.mode == GemmMode::masked ? 0 : end) + (cuts_k ? shape.k : shape.m);
    if (end > most) {
      support::fail("the sum of ", cuts_k ? 'K' : 'M', " = ", end, ": must be at most ", most);
    }
    table.push_back(static_cast<std::int32_t>(end));
  }
  return upload_table(table, problem, operands.group_table);
}

ListArguments list_arguments(const GemmProblem& problem, const GemmOperands& operands) {
  ListArguments list{{}, problem.e_layout, problem.kbatch, problem.persistent};
  for (std::size_t i = 0; i < problem.groups.size(); ++i) {
    const GroupShape& shape = problem.groups[i];
    list.groups.push_back({operands.a.groups[i].data, operands.b.groups[i].data,
                           operands.e.groups[i].data, shape.m, shape.n, shape.k, shape.a_stride,
                           shape.b_stride, shape.e_stride, scales_of(operands.a_inputs[i]),
                           scales_of(operands.b_inputs[i])});
  }
  return list;
}

DeviceListArguments device_list_arguments(const GemmProblem& problem, GemmOperands& operands) {
  operands.skipped = DeviceBuffer(problem.groups.size() * sizeof(std::int32_t));
  DeviceListArguments list{.groups = upload_table(list_arguments(problem, operands).groups, problem,
                                                  operands.group_table),
                           .count = std::ssize(problem.groups),
                           .skipped = operands.skipped.data<std::int32_t>(),
                           .e_layout = problem.e_layout,
                           .kbatch = problem.kbatch,
                           .persistent = problem.persistent};
  for (const GroupShape& shape : problem.groups) {
    list.max_m = std::max(list.max_m, shape.m);
    list.max_n = std::max(list.max_n, shape.n);
    list.max_k = std::max(list.max_k, shape.k);
  }
  return list;
}

/// The fields that the ragged and masked forms share.
template <class Arguments>
Arguments shared_arguments(const GemmProblem& problem, const GemmOperands& operands) {
  const GroupShape shape = problem.stored_shape(0);
  Arguments gemm{.a = start_of(operands.a),
                 .b = start_of(operands.b),
                 .e = start_of(operands.e),
                 .groups = std::ssize(problem.groups),
                 .n = shape.n,
                 .a_stride = shape.a_stride,
                 .b_stride = shape.b_stride,
                 .e_stride = shape.e_stride,
                 .kbatch = problem.kbatch,
                 .persistent = problem.persistent};
  if constexpr (std::is_same_v<Arguments, RaggedKArguments>) {
    gemm.m = shape.m;
    gemm.max_depth = shape.k;
    gemm.e_group_stride = problem.group_stride;
  } else {
    gemm.max_rows = shape.m;
    gemm.k = shape.k;
    gemm.b_group_stride = problem.group_stride;
    gemm.a_scales = scales_of(operands.a_inputs.front());
    gemm.b_scales = scales_of(operands.b_inputs.front());
  }
  return gemm;
}

RaggedArguments ragged_arguments(const GemmProblem& problem, GemmOperands& operands) {
  auto gemm = shared_arguments<RaggedArguments>(problem, operands);
  gemm.row_ends = upload_extents(problem, operands);
  gemm.e_layout = problem.e_layout;
  gemm.zero_unused_rows = problem.zero_unused_rows;
  // These scales were laid out with every row live.
  if (gemm.a_scales.layout == ScaleLayout::transposed) {
    gemm.a_scales.layout = ScaleLayout::column_major;
  }
  DeviceMatrix whole_e = matrices_of(problem, problem.stored_shape(0)).e;
  whole_e.data = start_of(operands.e);
  operands.unused_e = whole_e.slice_rows(gemm.max_rows - problem.unused_rows, problem.unused_rows);
  return gemm;
}

RaggedKArguments ragged_k_arguments(const GemmProblem& problem, GemmOperands& operands) {
  auto gemm = shared_arguments<RaggedKArguments>(problem, operands);
  gemm.depth_ends = upload_extents(problem, operands);
  gemm.e_layout = problem.e_layout;
  return gemm;
}

MaskedArguments masked_arguments(const GemmProblem& problem, GemmOperands& operands) {
  auto gemm = shared_arguments<MaskedArguments>(problem, operands);
  gemm.row_counts = upload_extents(problem, operands);
  for (const GroupShape& shape : problem.groups) gemm.expected_rows += shape.m;
  gemm.expected_rows = (gemm.expected_rows + gemm.groups - 1) / gemm.groups;
  return gemm;
}

std::vector<DTensor<void>> d_table(const GemmProblem& problem, const GemmOperand& d) {
  std::vector<DTensor<void>> table;
  table.reserve(d.groups.size());
  for (const DeviceMatrix& matrix : d.groups) {
    // In ragged_m an epilogue counts rows from the first group's.
    table.push_back({problem.mode == GemmMode::ragged_m ? start_of(d) : matrix.data,
                     matrix.row_major ? matrix.pitch() : 1, matrix.row_major ? 1 : matrix.pitch()});
  }
  return table;
}

}  // namespace

GemmOperands::GemmOperands(const GemmProblem& problem)
    : call{.kind = problem.kind, .config = problem.config} {
  allocate_matrices(problem, *this);
  for (std::size_t i = 0; i < problem.groups.size(); ++i) {
    const GroupShape& shape = problem.groups[i];
    a_inputs.push_back({problem.kind.a(), shape.m, shape.k, a.groups[i]});
    b_inputs.push_back({problem.kind.b(), shape.n, shape.k, b.groups[i].transposed()});
  }
  a_scales = allocate_scales(problem, Side::a, a_inputs);
  b_scales = allocate_scales(problem, Side::b, b_inputs);
  for (std::size_t i = 0; i < ds.size(); ++i) {
    call.ds.at(i).groups = upload_table(d_table(problem, ds[i]), problem, d_tables.emplace_back());
  }
  switch (problem.mode) {
    case GemmMode::list:
      call.arguments = list_arguments(problem, *this);
      break;
    case GemmMode::ragged_m:
      call.arguments = ragged_arguments(problem, *this);
      break;
    case GemmMode::ragged_k:
      call.arguments = ragged_k_arguments(problem, *this);
      break;
    case GemmMode::masked:
      call.arguments = masked_arguments(problem, *this);
      break;
    case GemmMode::device_list:
      call.arguments = device_list_arguments(problem, *this);
      break;
  }
}

void GemmOperands::fill_random(std::uint64_t seed) {
  support::Random random(seed);
  const auto fill = [&](const GemmOperand& operand, const InputFormat& format) {
    support::fill_drawn(operand.buffer.data(), format.stored,
                        operand.buffer.bytes() / size_of(format.stored),
                        [&] { return random_element(format, random); });
  };
  fill(a, call.kind.a());
  fill(b, call.kind.b());
  for (const GemmOperand& d : ds) fill(d, {call.kind.out});
  for (const GemmInput& input : a_inputs) input.randomize_scales(random);
  for (const GemmInput& input : b_inputs) {
    input.randomize_scales(random);
    input.clear_padding();
  }
}

}  // namespace cohort::harness
