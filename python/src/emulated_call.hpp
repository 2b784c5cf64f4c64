#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "cohort/core/workspace.hpp"

namespace cohort::pytorch {

/// gpu_call.hpp's class for CPU tensors. The emulator lets kernels touch only memory that it
/// allocated, so they work on copies: guarded, and NaN wherever nothing has been written.
class DeviceCall {
 public:
  static constexpr c10::DeviceType device_type = c10::DeviceType::CPU;
  static constexpr c10::DispatchKey kernel_key = c10::DispatchKey::CPU;
  static constexpr c10::DispatchKey autocast_key = c10::DispatchKey::AutocastCPU;

  explicit DeviceCall(const at::Tensor& /*result*/) {}

  [[nodiscard]] void* stream() const { return nullptr; }

  const void* input(const at::Tensor& tensor) {
    const std::size_t bytes = tensor.defined() ? span_bytes(tensor) : 0;
    if (bytes == 0) return nullptr;
    // Alignment decides which kernel runs, so the copy keeps it.
    const std::size_t skew = reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr()) % 16;
    return std::memcpy(allocate(skew + bytes) + skew, tensor.const_data_ptr(), bytes);
  }

  void* output(const at::Tensor& tensor) {
    if (!tensor.defined() || tensor.numel() == 0) return nullptr;
    return outputs_.emplace_back(tensor, allocate(tensor.nbytes())).second;
  }

  void* updated(const at::Tensor& tensor) {
    void* copy = output(tensor);
    return copy == nullptr ? nullptr : std::memcpy(copy, tensor.const_data_ptr(), tensor.nbytes());
  }

  Workspace workspace(std::size_t bytes) { return {allocate(bytes), bytes}; }

  void finish() {
    TORCH_CHECK(hipDeviceSynchronize() == hipSuccess, "the emulator failed to synchronize");
    for (const auto& [tensor, copy] : outputs_) {
      std::memcpy(tensor.mutable_data_ptr(), copy, tensor.nbytes());
    }
  }

 private:
  struct Free {
    void operator()(void* memory) const { static_cast<void>(hipFree(memory)); }
  };

  static std::size_t span_bytes(const at::Tensor& tensor) {
    return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
  }

  std::byte* allocate(std::size_t bytes) {
    void* memory = nullptr;
    TORCH_CHECK(hipMalloc(&memory, bytes) == hipSuccess, "the emulator has no room for ", bytes,
                " bytes");
    return static_cast<std::byte*>(allocations_.emplace_back(memory).get());
  }

  std::vector<std::unique_ptr<void, Free>> allocations_;
  std::vector<std::pair<at::Tensor, void*>> outputs_;
};

}  // namespace cohort::pytorch
