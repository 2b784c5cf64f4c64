#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/element.hpp"

namespace cohort::support {

/// `values` run row by row; the result runs column by column.
std::vector<double> transpose(std::span<const double> values, std::int64_t rows,
                              std::int64_t columns);

/// A view of a row- or column-major matrix in device memory.
struct DeviceMatrix {
  std::byte* data = nullptr;
  ElementType type{};
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  bool row_major = true;
  /// Elements from one line (a row, if row-major) to the next; 0 means packed.
  std::int64_t stride = 0;

  [[nodiscard]] bool empty() const { return rows == 0 || columns == 0; }
  [[nodiscard]] std::int64_t lines() const { return row_major ? rows : columns; }
  [[nodiscard]] std::int64_t line_length() const { return row_major ? columns : rows; }
  [[nodiscard]] std::int64_t pitch() const { return stride == 0 ? line_length() : stride; }
  /// From the first element to the end of the last. A double, so that it cannot overflow.
  [[nodiscard]] double span_bytes() const;

  [[nodiscard]] DeviceMatrix transposed() const;
  [[nodiscard]] DeviceMatrix slice_rows(std::int64_t first, std::int64_t count) const;

  /// Host values run row by row, whatever the layout. The gaps between lines are left alone.
  void upload(std::span<const double> values) const;
  [[nodiscard]] std::vector<double> download() const;
};

}  // namespace cohort::support
