#include "support/device_buffer.hpp"

#include <algorithm>

#include "support/device.hpp"
#include "support/error.hpp"

namespace cohort::support {
namespace {

constexpr std::size_t guard_bytes = 1024;

bool is_poison_on_device(const std::byte* memory, std::size_t bytes) {
  std::vector<std::byte> copy(bytes);
  copy_to_host(copy.data(), memory, bytes);
  return is_poison(copy);
}

}  // namespace

bool is_poison(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{poison_byte}; });
}

void DeviceBuffer::Free::operator()(std::byte* memory) const noexcept { device_free(memory); }

DeviceBuffer::DeviceBuffer(std::size_t bytes, Placement placement)
    : front_guard_((placement.guarded ? guard_bytes : 0) + placement.misalignment),
      bytes_(bytes),
      back_guard_(placement.guarded ? guard_bytes : 0) {
  const std::size_t total = front_guard_ + bytes_ + back_guard_;
  if (total < bytes) fail("a buffer of ", bytes, " bytes: must fit the device's memory");
  if (total == 0) return;
  allocation_.reset(static_cast<std::byte*>(device_allocate(total)));
  if (placement.sparse) {
    device_fill(allocation_.get(), poison_byte, front_guard_);
    device_fill(data() + bytes_, poison_byte, back_guard_);
  } else {
    device_fill(allocation_.get(), poison_byte, total);
  }
}

void DeviceBuffer::fill(std::uint8_t byte) { device_fill(data(), byte, bytes_); }

bool DeviceBuffer::guards_intact() const {
  return is_poison_on_device(allocation_.get(), front_guard_) &&
         is_poison_on_device(data() + bytes_, back_guard_);
}

void DeviceBuffer::write(std::size_t byte_offset, std::span<const std::byte> from) {
  check_inside(byte_offset, from.size());
  copy_to_device(data() + byte_offset, from.data(), from.size());
}

void DeviceBuffer::read(std::size_t byte_offset, std::span<std::byte> to) const {
  check_inside(byte_offset, to.size());
  copy_to_host(to.data(), data() + byte_offset, to.size());
}

void DeviceBuffer::check_inside(std::size_t offset, std::size_t bytes) const {
  if (offset > bytes_ || bytes > bytes_ - offset) {
    fail("a copy of ", bytes, " bytes at offset ", offset, ": must lie in the buffer of ", bytes_);
  }
}

}  // namespace cohort::support
