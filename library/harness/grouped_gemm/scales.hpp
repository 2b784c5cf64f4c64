// The scales of one group's A or B in device memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "quant/reference.hpp"

namespace cohort::harness {

struct ScaleFormat {
  Grouping grouping = Grouping::per_128;
  ScaleLayout layout = ScaleLayout::row_major;
};

/// Such as "per_128,transposed".
std::string describe(const ScaleFormat& format);

/// The part of a group that shares a scale: lines, and positions along K. The ends are excluded.
struct ScaleBlock {
  std::int64_t first_line;
  std::int64_t end_line;
  std::int64_t first_k;
  std::int64_t end_k;
};

/// A view of the scales of a [rows, depth] matrix, of which the group has some rows as its lines.
struct GroupScales {
  std::byte* data = nullptr;
  quant::ScaleKind kind{};
  ScaleFormat format;
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  /// The rows that ScaleLayout::transposed has as its pitch.
  std::int64_t live_rows = 0;
  std::int64_t first_row = 0;
  std::int64_t lines = 0;

  /// Of the whole matrix, with padding.
  [[nodiscard]] std::size_t bytes() const;
  /// How many scales a line has.
  [[nodiscard]] std::int64_t per_line() const;

  /// Sets each of the group's scales to the bits that `stored` gives for its block.
  void write(const std::function<std::uint32_t(const ScaleBlock&)>& stored) const;
  /// `values` holds these of the group's lines. Each becomes what `change(value, scale)` returns.
  void apply(const std::vector<std::int64_t>& which, std::vector<double>& values,
             double (*change)(double, double)) const;

 private:
  [[nodiscard]] std::size_t scale_bytes() const { return kind == quant::ScaleKind::fp32 ? 4 : 1; }
  [[nodiscard]] quant::reference::ScalePlacement placement() const;
  [[nodiscard]] std::vector<std::byte> download() const;
};

}  // namespace cohort::harness
