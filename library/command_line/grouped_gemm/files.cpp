#include "command_line/grouped_gemm/files.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "quant/reference.hpp"
#include "support/error.hpp"
#include "support/npy.hpp"

namespace cohort::harness {
namespace {

using std::filesystem::path;

path file_of(const path& folder, char operand, std::int64_t group) {
  return folder / support::text(operand, group, ".npy");
}

path file_of_d(const path& folder, std::size_t d, std::int64_t group) {
  return folder / support::text('d', d, '_', group, ".npy");
}

support::Shape matrix_shape(const path& file) {
  support::Shape shape = support::read_npy_shape(file);
  if (shape.size() != 2)
    support::fail(file.string(), " has rank ", shape.size(), ": must have 2 axes");
  for (const std::int64_t extent : shape) {
    if (extent > max_size) {
      support::fail(file.string(), " has an axis of ", extent, ": must be at most ", max_size);
    }
  }
  return shape;
}

/// Up to the highest number, so that a missing file is refused and does not hide the later ones.
std::int64_t count_groups(const path& folder) {
  std::int64_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    int group = -1;
    std::from_chars(name.data() + 1, name.data() + name.size(), group);
    if (entry.path() == file_of(folder, 'a', group) ||
        entry.path() == file_of(folder, 'b', group)) {
      count = std::max(count, std::int64_t{group} + 1);
    }
  }
  if (count == 0) {
    support::fail("-load = ", folder.string(), ": must be a folder with a0.npy and b0.npy");
  }
  return count;
}

/// Without scales, a value beyond the largest code would be clipped to it.
std::vector<double> read_values(const path& file, const GemmInput& input) {
  namespace reference = quant::reference;
  if (!input.format.code) return support::read_npy_values(file, input.format.stored);
  if (input.scales) return support::read_npy_values(file, support::ElementType::f32);
  const CodeType type = *input.format.code;
  const unsigned last = reference::nearest_code(type, INFINITY);
  const double largest = reference::code_value(type, last);
  const double limit = largest + ((largest - reference::code_value(type, last - 1)) / 2);
  const bool has_nan = std::isnan(reference::code_value(type, reference::nearest_code(type, NAN)));
  const std::string range = support::text(name(type), ", ", -largest, " to ", largest);
  return support::read_npy_values(file, range.c_str(), [&](double value) {
    return std::isnan(value) ? has_nan : std::abs(value) < limit;
  });
}

}  // namespace

std::vector<GroupShape> read_shapes(const path& folder, std::optional<std::int64_t> count) {
  const std::int64_t groups = count ? *count : count_groups(folder);
  std::vector<GroupShape> shapes;
  for (std::int64_t i = 0; i < groups; ++i) {
    const support::Shape a = matrix_shape(file_of(folder, 'a', i));
    const support::Shape b = matrix_shape(file_of(folder, 'b', i));
    if (a[1] != b[0]) {
      support::fail(file_of(folder, 'b', i).string(), " has ", b[0],
                    " rows: must be [K, N] with K = ", a[1], ", the columns of a", i, ".npy");
    }
    shapes.push_back({.m = a[0], .n = b[1], .k = a[1]});
  }
  return shapes;
}

void load_inputs(const path& folder, const GemmOperands& operands) {
  for (std::int64_t i = 0; i < std::ssize(operands.e.groups); ++i) {
    const GemmInput& a = operands.a_inputs[i];
    const GemmInput& b = operands.b_inputs[i];
    a.upload(read_values(file_of(folder, 'a', i), a));
    b.upload(support::transpose(read_values(file_of(folder, 'b', i), b), b.depth, b.lines));
    for (std::size_t d = 0; d < operands.ds.size(); ++d) {
      const support::DeviceMatrix& matrix = operands.ds[d].groups[i];
      const path file = file_of_d(folder, d, i);
      const support::Shape shape = matrix_shape(file);
      if (shape != support::Shape{matrix.rows, matrix.columns}) {
        support::fail(file.string(), " is [", shape[0], ", ", shape[1], "]: must be [M, N] = [",
                      matrix.rows, ", ", matrix.columns, ']');
      }
      matrix.upload(support::read_npy_values(file, matrix.type));
    }
  }
}

void dump_operands(const path& folder, const GemmOperands& operands) {
  const auto dump = [](const path& file, const support::DeviceMatrix& matrix) {
    support::write_npy(file, {matrix.rows, matrix.columns}, matrix.download());
  };
  for (std::int64_t i = 0; i < std::ssize(operands.e.groups); ++i) {
    const GemmInput& a = operands.a_inputs[i];
    const GemmInput& b = operands.b_inputs[i];
    support::write_npy(file_of(folder, 'a', i), {a.lines, a.depth}, a.download());
    support::write_npy(file_of(folder, 'b', i), {b.depth, b.lines},
                       support::transpose(b.download(), b.lines, b.depth));
    dump(file_of(folder, 'e', i), operands.e.groups[i]);
    for (std::size_t d = 0; d < operands.ds.size(); ++d) {
      dump(file_of_d(folder, d, i), operands.ds[d].groups[i]);
    }
  }
}

}  // namespace cohort::harness
