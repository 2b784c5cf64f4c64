// The GPU runtime behind plain C++. A call that fails throws Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cohort/core/target.hpp"

namespace cohort::support {

struct DeviceInfo {
  /// Such as "NVIDIA H100 80GB HBM3 (sm_90)" or "CPU emulator (gfx942)".
  std::string description;
  Target target;
  int compute_units;
};

/// Whether this build runs kernels on the CPU, where times say nothing about a GPU.
bool is_emulator();
bool has_device();
DeviceInfo device_info();

/// Refuses at once what cannot fit. Sizes are doubles so that a caller's products cannot overflow.
void require_device_memory(double bytes, const std::string& what);

/// Waits for every stream, and reports a kernel's fault.
void synchronize();

// Raw memory; DeviceBuffer is the usual way to it. These are ordered with the work of every stream.
void* device_allocate(std::size_t bytes);
void device_free(void* memory) noexcept;
void device_fill(void* memory, std::uint8_t byte, std::size_t bytes);
void copy_to_device(void* to, const void* from, std::size_t bytes);
void copy_to_host(void* to, const void* from, std::size_t bytes);
void copy_on_device(void* to, const void* from, std::size_t bytes);

/// Runs of bytes that follow each other on the host and lie `pitch` bytes apart on the device.
struct Lines {
  std::size_t count;
  std::size_t bytes;
  std::size_t pitch;
};
void copy_lines_to_device(std::byte* to, const std::byte* from, Lines lines);
void copy_lines_to_host(std::byte* to, const std::byte* from, Lines lines);

class DeviceStream {
 public:
  DeviceStream();

  /// For a .hip source to `static_cast<cohort::Stream>`.
  [[nodiscard]] void* handle() const { return handle_.get(); }
  void synchronize() const;
  void enqueue_copy(void* to, const void* from, std::size_t bytes) const;
  /// The device time, in microseconds, of what `enqueue` puts on this stream. Waits for it.
  double time_us(const std::function<void()>& enqueue) const;

 private:
  std::shared_ptr<void> handle_;
};

class Graph {
 public:
  /// Records, without running it, what `enqueue` puts on the stream.
  Graph(const DeviceStream& stream, const std::function<void()>& enqueue);

  /// Enqueues the recorded work.
  void replay(const DeviceStream& stream) const;

 private:
  std::shared_ptr<void> executable_;
};

/// The median time of each call, in graphs of ten that take turns, so that all meet the same
/// clocks.
std::vector<double> median_times_us(const DeviceStream& stream,
                                    const std::vector<std::function<void()>>& calls);

}  // namespace cohort::support
