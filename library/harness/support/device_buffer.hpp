#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cohort/core/workspace.hpp"

namespace cohort::support {

/// Repeated, it is a NaN in every floating-point format that has one, FNUZ aside.
inline constexpr std::uint8_t poison_byte = 0xff;

struct Placement {
  /// Bytes from a 256-byte boundary to the data.
  std::size_t misalignment = 0;
  /// Poisoned guard bytes on both sides catch stray writes. Without them, the emulator and
  /// compute-sanitizer also catch stray reads.
  bool guarded = true;
  /// Poisons only the guards. On the emulator, a huge buffer then costs only the pages in use.
  bool sparse = false;
};

/// Device memory that starts out poisoned.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(std::size_t bytes, Placement placement = {});

  template <class T>
  explicit DeviceBuffer(const std::vector<T>& values, Placement placement = {})
      : DeviceBuffer(values.size() * sizeof(T), placement) {
    upload(values);
  }

  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(allocation_.get() + front_guard_);
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] Workspace workspace() const { return {data(), bytes_}; }

  void fill(std::uint8_t byte);
  void poison() { fill(poison_byte); }
  [[nodiscard]] bool guards_intact() const;

  void write(std::size_t byte_offset, std::span<const std::byte> from);
  void read(std::size_t byte_offset, std::span<std::byte> to) const;

  template <class T>
  void upload(const std::vector<T>& values) {
    write(0, std::as_bytes(std::span(values)));
  }

  template <class T = std::byte>
  [[nodiscard]] std::vector<T> download() const {
    std::vector<T> values(bytes_ / sizeof(T));
    read(0, std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  struct Free {
    void operator()(std::byte* memory) const noexcept;
  };

  void check_inside(std::size_t offset, std::size_t bytes) const;

  std::size_t front_guard_ = 0;
  std::size_t bytes_ = 0;
  std::size_t back_guard_ = 0;
  std::unique_ptr<std::byte, Free> allocation_;
};

bool is_poison(std::span<const std::byte> bytes);

}  // namespace cohort::support
