#include "moe/tensor.hpp"

#include <array>
#include <cmath>

#include "support/device.hpp"
#include "support/random.hpp"

namespace cohort::moe {
namespace {

/// The deviation of random codes, which puts the largest just inside every e4m3.
constexpr double code_deviation = 64;

double code_value(std::byte code) {
  static const auto values = [] {
    const quant::CodeType type = native_fp8();
    std::array<double, 256> table{};
    for (unsigned i = 0; i < table.size(); ++i) table[i] = quant::reference::code_value(type, i);
    return table;
  }();
  return values[static_cast<std::size_t>(code)];
}

}  // namespace

std::int64_t TensorShape::element_bytes() const {
  return is_fp8 ? 1 : static_cast<std::int64_t>(size_of(type));
}

double TensorShape::bytes() const {
  const double lines = static_cast<double>(matrices) * rows;
  return lines == 0 ? 0 : ((lines * stride()) - gap) * element_bytes();
}

quant::CodeType native_fp8() {
  static const bool is_fnuz = support::device_info().target == Target::gfx942;
  return is_fnuz ? quant::CodeType::fp8_fnuz : quant::CodeType::fp8;
}

Tensor::Tensor(const TensorShape& shape)
    : shape_(shape),
      placement_({.rows = shape.rows,
                  .cols = shape.columns,
                  .grouping = shape.grouping,
                  .layout = shape.layout}),
      values_(static_cast<std::size_t>(shape.bytes()),
              {.misalignment = static_cast<std::size_t>(shape.offset * shape.element_bytes()),
               .sparse = is_sparse()}),
      scales_(shape.is_fp8 ? shape.matrices * placement_.size() * sizeof(float) : 0) {}

bool Tensor::is_sparse() const { return shape_.gap > (1 << 20); }

std::size_t Tensor::row_offset(std::int64_t index) const {
  return index * shape_.stride() * shape_.element_bytes();
}

void Tensor::fill_random(std::uint64_t seed, double deviation) {
  support::Random random(seed);
  const std::int64_t lines = shape_.matrices * shape_.rows;
  const std::int64_t together = shape_.gap == 0 ? lines : 1;
  const auto draw = [&]() -> double {
    if (!shape_.is_fp8) return deviation * random.normal();
    return quant::reference::nearest_code(native_fp8(), code_deviation * random.normal());
  };
  for (std::int64_t i = 0; i < lines; i += together) {
    fill_drawn(values_.data() + row_offset(i),
               shape_.is_fp8 ? support::ElementType::byte : shape_.type, together * shape_.columns,
               draw);
  }
  std::vector<float> scales(scales_.bytes() / sizeof(float));
  for (float& scale : scales) {
    scale = static_cast<float>(deviation / code_deviation * std::exp2(random.normal() / 2));
  }
  scales_.upload(scales);
}

void Tensor::poison() {
  values_.poison();
  scales_.poison();
}

std::vector<std::byte> Tensor::row_bytes(std::int64_t index) const {
  std::vector<std::byte> bytes(shape_.columns * shape_.element_bytes());
  values_.read(row_offset(index), bytes);
  return bytes;
}

std::vector<double> Tensor::row_scales(std::int64_t index) const {
  const std::int64_t first = index / shape_.rows * placement_.size();
  const std::int64_t band = index % shape_.rows / placement_.band_rows();
  std::vector<float> stored(placement_.cols());
  const std::size_t together = shape_.layout == ScaleLayout::row_major ? stored.size() : 1;
  for (std::size_t j = 0; j < stored.size(); j += together) {
    scales_.read((first + placement_.offset(band, j, shape_.rows)) * sizeof(float),
                 std::as_writable_bytes(std::span(&stored[j], together)));
  }
  std::vector<double> scales(shape_.columns);
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = stored[i / placement_.group_cols()];
  return scales;
}

std::vector<double> Tensor::row(std::int64_t index) const {
  const std::vector<std::byte> bytes = row_bytes(index);
  if (!shape_.is_fp8) return decode(shape_.type, bytes);
  std::vector<double> values = row_scales(index);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= code_value(bytes[i]);
  return values;
}

bool Tensor::surroundings_intact() const {
  std::vector<std::byte> gap(is_sparse() ? 0 : shape_.gap * shape_.element_bytes());
  for (std::int64_t i = 1; !gap.empty() && i < shape_.matrices * shape_.rows; ++i) {
    values_.read(row_offset(i) - gap.size(), gap);
    if (!support::is_poison(gap)) return false;
  }
  return values_.guards_intact() && scales_.guards_intact();
}

}  // namespace cohort::moe
