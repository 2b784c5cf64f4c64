// Strided tensors of six axes, on the device and copied to the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "conv/problem.hpp"
#include "support/device_buffer.hpp"
#include "support/element.hpp"

namespace cohort::harness {

/// The last axis is the fastest.
void for_each_index(const Index& sizes, const std::function<void(const Index&)>& visit);

struct TensorLayout {
  support::ElementType type{};
  Index sizes{};
  Index strides{};

  /// In elements.
  [[nodiscard]] std::int64_t offset(const Index& index) const;
  /// From the first element to the end of the last. A double, so that it cannot overflow.
  [[nodiscard]] double span_bytes() const;
};

struct HostTensor {
  TensorLayout layout;
  std::vector<std::byte> bytes;

  [[nodiscard]] double at_offset(std::int64_t offset) const;
  [[nodiscard]] double at(const Index& index) const { return at_offset(layout.offset(index)); }
  /// In the order of `for_each_index`.
  [[nodiscard]] std::vector<double> values() const;
};

/// It starts out poisoned. Without elements, its pointer is null.
class DeviceTensor {
 public:
  DeviceTensor() = default;
  DeviceTensor(const TensorLayout& given, support::Placement placement);

  [[nodiscard]] std::byte* data() const { return buffer.bytes() == 0 ? nullptr : buffer.data(); }

  /// Values come in the order of `for_each_index`. The gaps are left alone.
  void upload(std::span<const double> values);
  /// Fills the gaps too, at copy speed.
  void fill_random(std::uint64_t seed) const;
  [[nodiscard]] HostTensor download() const;
  /// Of a sparse tensor, only the guards are looked at.
  [[nodiscard]] bool gaps_are_untouched() const;

  TensorLayout layout;
  support::DeviceBuffer buffer;

 private:
  /// Then it is copied element by element, which leaves the pages of its gaps unused.
  bool is_sparse_ = false;
};

}  // namespace cohort::harness
