// One group's A or B as numbers, whatever its format, layout and scales.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "grouped_gemm/kind.hpp"
#include "grouped_gemm/scales.hpp"
#include "support/device_matrix.hpp"
#include "support/random.hpp"

namespace cohort::harness {

using Indices = std::vector<std::int64_t>;

std::vector<double> download_rows(const support::DeviceMatrix& matrix, const Indices& rows);

/// A stored element of random values that are close to normal, as DeviceMatrix takes it.
double random_element(const InputFormat& format, support::Random& random);

/// A view of A, or of B transposed: its lines run along K. Host values run line by line.
struct GemmInput {
  InputFormat format;
  std::int64_t lines = 0;
  std::int64_t depth = 0;
  /// A row is a line, or 16 of them if they are preshuffled.
  support::DeviceMatrix stored;
  std::optional<GroupScales> scales;

  /// The values that the kernel sees, multiplied by their scales.
  [[nodiscard]] std::vector<double> download(const Indices& which) const;
  [[nodiscard]] std::vector<double> download() const;

  /// Rounds to the format, after choosing scales as Quantize does.
  void upload(std::vector<double> values) const;
  /// Writes random elements and scales, and nothing between them.
  void randomize(support::Random& random) const;
  /// Gives every block a scale of its own, from 1/8 to 4.
  void randomize_scales(support::Random& random) const;
  /// Zeroes the padding that a preshuffled matrix has.
  void clear_padding() const;

 private:
  [[nodiscard]] Indices all_lines() const;
  [[nodiscard]] std::int64_t shuffled_column(std::int64_t line, std::int64_t position) const;
  [[nodiscard]] std::vector<double> download_elements(const Indices& which) const;
  void upload_elements(const std::vector<double>& elements) const;
};

}  // namespace cohort::harness
