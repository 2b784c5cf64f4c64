// The little of the HIP or CUDA runtime that these programs need. A failure ends the program.
#pragma once

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "cohort/runtime/device.hpp"

#if COHORT_NVIDIA
#define GPU(name) cuda##name
#else
#define GPU(name) hip##name
#endif

namespace quickstart {

inline void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", message);
  std::exit(2);
}

inline void require(const cohort::Status& status) {
  require(static_cast<bool>(status), status.message());
}

inline void require(GPU(Error_t) error) {
  require(error == GPU(Success), GPU(GetErrorString)(error));
}

/// A copy of a vector on the device.
template <class T>
class OnDevice {
 public:
  explicit OnDevice(const std::vector<T>& host) : size_(host.size()) {
    if (size_ == 0) return;
    require(GPU(Malloc)(&data_, bytes()));
    require(GPU(Memcpy)(data_, host.data(), bytes(), GPU(MemcpyHostToDevice)));
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { require(GPU(Free)(data_)); }

  [[nodiscard]] T* data() const { return static_cast<T*>(data_); }
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }

  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> host(size_);
    require(GPU(Memcpy)(host.data(), data_, bytes(), GPU(MemcpyDeviceToHost)));
    return host;
  }

 private:
  void* data_ = nullptr;
  std::size_t size_;
};

}  // namespace quickstart
