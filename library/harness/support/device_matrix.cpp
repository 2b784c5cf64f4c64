#include "support/device_matrix.hpp"

#include "support/device.hpp"
#include "support/error.hpp"

namespace cohort::support {
namespace {

Lines lines_of(const DeviceMatrix& matrix) {
  const std::size_t size = size_of(matrix.type);
  return {static_cast<std::size_t>(matrix.lines()), matrix.line_length() * size,
          matrix.pitch() * size};
}

}  // namespace

std::vector<double> transpose(std::span<const double> values, std::int64_t rows,
                              std::int64_t columns) {
  std::vector<double> result(values.size());
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      result[(column * rows) + row] = values[(row * columns) + column];
    }
  }
  return result;
}

double DeviceMatrix::span_bytes() const {
  if (empty()) return 0;
  const double last_line = static_cast<double>(lines() - 1) * static_cast<double>(pitch());
  return (last_line + static_cast<double>(line_length())) * static_cast<double>(size_of(type));
}

DeviceMatrix DeviceMatrix::transposed() const {
  return {data, type, columns, rows, !row_major, stride};
}

DeviceMatrix DeviceMatrix::slice_rows(std::int64_t first, std::int64_t count) const {
  DeviceMatrix slice{nullptr, type, count, columns, row_major, pitch()};
  if (!slice.empty()) slice.data = data + (first * (row_major ? pitch() : 1) * size_of(type));
  return slice;
}

void DeviceMatrix::upload(std::span<const double> values) const {
  if (std::ssize(values) != rows * columns) {
    fail(values.size(), " values: must fill a matrix of ", rows, " by ", columns);
  }
  if (empty()) return;
  const auto bytes =
      row_major ? encode(type, values) : encode(type, transpose(values, rows, columns));
  copy_lines_to_device(data, bytes.data(), lines_of(*this));
}

std::vector<double> DeviceMatrix::download() const {
  if (empty()) return {};
  std::vector<std::byte> bytes(rows * columns * size_of(type));
  copy_lines_to_host(bytes.data(), data, lines_of(*this));
  if (row_major) return decode(type, bytes);
  return transpose(decode(type, bytes), lines(), line_length());
}

}  // namespace cohort::support
