#include "grouped_gemm/scales.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/device.hpp"
#include "support/error.hpp"

namespace cohort::harness {

std::string describe(const ScaleFormat& format) {
  constexpr std::array groupings{"per_32",  "per_64",    "per_128",
                                 "per_row", "per_block", "per_matrix"};
  return support::text(groupings.at(static_cast<std::size_t>(format.grouping)), ',',
                       detail::layout_name(format.layout));
}

quant::reference::ScalePlacement GroupScales::placement() const {
  // A matrix's one scale lies as that of a single row does.
  const bool is_single = format.grouping == Grouping::per_matrix;
  return quant::reference::ScalePlacement(
      {.rows = is_single ? 1 : rows,
       .cols = depth,
       .grouping = is_single ? Grouping::per_row : format.grouping,
       .layout = format.layout});
}

std::size_t GroupScales::bytes() const { return placement().size() * scale_bytes(); }

std::int64_t GroupScales::per_line() const { return placement().cols(); }

std::vector<std::byte> GroupScales::download() const {
  std::vector<std::byte> memory(bytes());
  support::copy_to_host(memory.data(), data, memory.size());
  return memory;
}

void GroupScales::write(const std::function<std::uint32_t(const ScaleBlock&)>& stored) const {
  if (lines == 0 || depth == 0) return;
  const quant::reference::ScalePlacement place = placement();
  const std::int64_t band_rows = format.grouping == Grouping::per_matrix ? rows : place.band_rows();
  std::vector<std::byte> memory = download();
  for (std::int64_t band = first_row / band_rows; band * band_rows < first_row + lines; ++band) {
    const std::int64_t top = (band * band_rows) - first_row;
    for (std::int64_t j = 0; j < place.cols(); ++j) {
      const std::uint32_t bits =
          stored({std::max<std::int64_t>(top, 0), std::min(top + band_rows, lines),
                  j * place.group_cols(), std::min((j + 1) * place.group_cols(), depth)});
      std::memcpy(&memory[place.offset(band, j, live_rows) * scale_bytes()], &bits, scale_bytes());
    }
  }
  support::copy_to_device(data, memory.data(), memory.size());
}

void GroupScales::apply(const std::vector<std::int64_t>& which, std::vector<double>& values,
                        double (*change)(double, double)) const {
  if (values.empty()) return;
  const quant::reference::ScalePlacement place = placement();
  const std::int64_t band_rows = format.grouping == Grouping::per_matrix ? rows : place.band_rows();
  const std::vector<std::byte> memory = download();
  for (std::size_t i = 0; i < which.size(); ++i) {
    const std::int64_t band = (first_row + which[i]) / band_rows;
    for (std::int64_t j = 0; j < place.cols(); ++j) {
      std::uint32_t bits = 0;
      std::memcpy(&bits, &memory[place.offset(band, j, live_rows) * scale_bytes()], scale_bytes());
      const double scale = quant::reference::scale_value(kind, bits);
      const std::int64_t end = std::min((j + 1) * place.group_cols(), depth);
      for (std::int64_t p = j * place.group_cols(); p < end; ++p) {
        values[(i * depth) + p] = change(values[(i * depth) + p], scale);
      }
    }
  }
}

}  // namespace cohort::harness
