#include "grouped_gemm/input.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace cohort::harness {
namespace {

namespace reference = quant::reference;

constexpr unsigned nibble = 16;

std::vector<double> decode(CodeType type, const std::vector<double>& bytes) {
  const bool is_fp4 = type == CodeType::fp4;
  std::array<double, 256> table{};
  for (unsigned code = 0; code < (is_fp4 ? nibble : table.size()); ++code) {
    table[code] = reference::code_value(type, code);
  }
  std::vector<double> values;
  values.reserve(bytes.size() * (is_fp4 ? 2 : 1));
  for (const double byte : bytes) {
    const auto bits = static_cast<unsigned>(byte);
    values.push_back(table[is_fp4 ? bits % nibble : bits]);
    if (is_fp4) values.push_back(table[bits / nibble]);
  }
  return values;
}

std::vector<double> encode(CodeType type, const std::vector<double>& values) {
  const std::size_t per_byte = type == CodeType::fp4 ? 2 : 1;
  std::vector<double> bytes(values.size() / per_byte);
  for (std::size_t i = 0; i < values.size(); ++i) {
    bytes[i / per_byte] +=
        reference::nearest_code(type, values[i]) * (i % per_byte == 0 ? 1 : nibble);
  }
  return bytes;
}

}  // namespace

std::vector<double> download_rows(const support::DeviceMatrix& matrix, const Indices& rows) {
  if (std::ssize(rows) == matrix.rows) return matrix.download();
  std::vector<double> values;
  values.reserve(rows.size() * matrix.columns);
  for (const std::int64_t row : rows) {
    const std::vector<double> line = matrix.slice_rows(row, 1).download();
    values.insert(values.end(), line.begin(), line.end());
  }
  return values;
}

double random_element(const InputFormat& format, support::Random& random) {
  if (!format.code) return support::round_to(format.stored, random.normal());
  // The fixed-point formats get a spread that uses their whole range.
  const auto code = [&](double spread) {
    return reference::nearest_code(*format.code, spread * random.normal());
  };
  if (format.code != CodeType::fp4) return code(format.code == CodeType::int8 ? 40 : 1);
  const unsigned low = code(2);
  return low + (nibble * code(2));
}

Indices GemmInput::all_lines() const {
  Indices all(lines);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::int64_t GemmInput::shuffled_column(std::int64_t line, std::int64_t position) const {
  const std::int64_t run = format.shuffled_run();
  return (position / run * shuffled_lines * run) + (line % shuffled_lines * run) + (position % run);
}

std::vector<double> GemmInput::download_elements(const Indices& which) const {
  if (!format.is_preshuffled) return download_rows(stored, which);
  const std::int64_t length = format.stored_depth(depth);
  std::vector<double> elements;
  elements.reserve(which.size() * length);
  std::vector<double> band;
  for (std::size_t i = 0; i < which.size(); ++i) {
    if (i == 0 || which[i] / shuffled_lines != which[i - 1] / shuffled_lines) {
      band = stored.slice_rows(which[i] / shuffled_lines, 1).download();
    }
    for (std::int64_t p = 0; p < length; ++p)
      elements.push_back(band[shuffled_column(which[i], p)]);
  }
  return elements;
}

void GemmInput::upload_elements(const std::vector<double>& elements) const {
  if (!format.is_preshuffled) {
    stored.upload(elements);
    return;
  }
  const std::int64_t length = format.stored_depth(depth);
  std::vector<double> bands(stored.rows * stored.columns);
  for (std::int64_t line = 0; line < lines; ++line) {
    for (std::int64_t p = 0; p < length; ++p) {
      bands[(line / shuffled_lines * stored.columns) + shuffled_column(line, p)] =
          elements[(line * length) + p];
    }
  }
  stored.upload(bands);
}

std::vector<double> GemmInput::download(const Indices& which) const {
  std::vector<double> values = download_elements(which);
  if (format.code) values = decode(*format.code, values);
  if (scales) scales->apply(which, values, [](double code, double scale) { return code * scale; });
  return values;
}

std::vector<double> GemmInput::download() const { return download(all_lines()); }

void GemmInput::upload(std::vector<double> values) const {
  if (scales) {
    const quant::Problem recipe{.code = *format.code, .scale = scales->kind};
    scales->write([&](const ScaleBlock& block) {
      double amax = 0;
      for (std::int64_t line = block.first_line; line < block.end_line; ++line) {
        for (std::int64_t p = block.first_k; p < block.end_k; ++p) {
          amax = reference::fold_amax(recipe, amax, values[(line * depth) + p]);
        }
      }
      return reference::scale_for(recipe, amax);
    });
    scales->apply(all_lines(), values, [](double value, double scale) { return value / scale; });
  }
  if (format.code) values = encode(*format.code, values);
  upload_elements(values);
}

void GemmInput::randomize(support::Random& random) const {
  std::vector<double> elements(lines * format.stored_depth(depth));
  for (double& element : elements) element = random_element(format, random);
  upload_elements(elements);
  randomize_scales(random);
}

void GemmInput::randomize_scales(support::Random& random) const {
  if (!scales) return;
  constexpr std::int64_t least = std::bit_cast<std::uint32_t>(0.125F);
  constexpr std::int64_t most = std::bit_cast<std::uint32_t>(4.0F);
  constexpr std::int64_t exponent_unit = 1 << 23;
  const std::int64_t unit = scales->kind == quant::ScaleKind::fp32 ? 1 : exponent_unit;
  scales->write([&](const ScaleBlock&) {
    return static_cast<std::uint32_t>(random.between(least / unit, most / unit));
  });
}

void GemmInput::clear_padding() const {
  if (stored.rows * stored.columns == lines * format.stored_depth(depth)) return;
  upload_elements(download_elements(all_lines()));
}

}  // namespace cohort::harness
