#include "conv/tensor.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::harness {
namespace {

using support::ElementType;

/// Looking a 16-bit code up is many times quicker than decoding it.
std::vector<double> every_value(ElementType type) {
  std::vector<std::uint16_t> codes(1U << 16U);
  std::iota(codes.begin(), codes.end(), 0);
  return support::decode(type, std::as_bytes(std::span(codes)));
}

}  // namespace

void for_each_index(const Index& sizes, const std::function<void(const Index&)>& visit) {
  Index index{};
  for (std::int64_t left = count(sizes); left > 0; --left) {
    visit(index);
    for (int axis = 5; axis >= 0 && ++index[axis] == sizes[axis]; --axis) index[axis] = 0;
  }
}

std::int64_t TensorLayout::offset(const Index& index) const {
  return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
}

double TensorLayout::span_bytes() const {
  if (count(sizes) == 0) return 0;
  double span = 1;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    span += static_cast<double>(sizes[axis] - 1) * static_cast<double>(strides[axis]);
  }
  return span * static_cast<double>(size_of(type));
}

double HostTensor::at_offset(std::int64_t offset) const {
  if (layout.type == ElementType::f32) {
    float value = 0;
    std::memcpy(&value, &bytes[offset * sizeof value], sizeof value);
    return value;
  }
  static const std::vector<double> halves = every_value(ElementType::f16);
  static const std::vector<double> bfloats = every_value(ElementType::bf16);
  std::uint16_t code = 0;
  std::memcpy(&code, &bytes[offset * sizeof code], sizeof code);
  return (layout.type == ElementType::f16 ? halves : bfloats)[code];
}

std::vector<double> HostTensor::values() const {
  std::vector<double> all;
  all.reserve(count(layout.sizes));
  for_each_index(layout.sizes, [&](const Index& index) { all.push_back(at(index)); });
  return all;
}

DeviceTensor::DeviceTensor(const TensorLayout& given, support::Placement placement)
    : layout(given),
      buffer(static_cast<std::size_t>(given.span_bytes()), placement),
      is_sparse_(placement.sparse) {}

void DeviceTensor::upload(std::span<const double> values) {
  if (std::ssize(values) != count(layout.sizes)) {
    support::fail(values.size(), " values: must fill a tensor of ", describe(layout.sizes));
  }
  const std::size_t size = size_of(layout.type);
  std::vector<std::byte> bytes = is_sparse_ ? std::vector<std::byte>(size) : buffer.download();
  auto value = values.begin();
  for_each_index(layout.sizes, [&](const Index& index) {
    const std::size_t place = layout.offset(index) * size;
    support::store(layout.type, *value++, &bytes[is_sparse_ ? 0 : place]);
    if (is_sparse_) buffer.write(place, bytes);
  });
  if (!is_sparse_) buffer.upload(bytes);
}

void DeviceTensor::fill_random(std::uint64_t seed) const {
  support::fill_random(data(), layout.type, buffer.bytes() / size_of(layout.type), seed);
}

HostTensor DeviceTensor::download() const {
  if (!is_sparse_) return {layout, buffer.download()};
  const std::size_t size = size_of(layout.type);
  HostTensor host{{layout.type, layout.sizes, packed_strides(layout.sizes, ImageLayout::ngchw)},
                  std::vector<std::byte>(count(layout.sizes) * size)};
  for_each_index(layout.sizes, [&](const Index& index) {
    buffer.read(layout.offset(index) * size, {&host.bytes[host.layout.offset(index) * size], size});
  });
  return host;
}

bool DeviceTensor::gaps_are_untouched() const {
  if (!buffer.guards_intact()) return false;
  const std::size_t size = size_of(layout.type);
  if (is_sparse_ || buffer.bytes() == count(layout.sizes) * size) return true;
  std::vector<std::byte> bytes = buffer.download();
  for_each_index(layout.sizes, [&](const Index& index) {
    std::fill_n(&bytes[layout.offset(index) * size], size, std::byte{support::poison_byte});
  });
  return support::is_poison(bytes);
}

}  // namespace cohort::harness
