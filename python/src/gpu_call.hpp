#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/inductor/aoti_torch/c/shim.h>

#include <cstddef>

#include "cohort/core/workspace.hpp"

namespace cohort::pytorch {

/// The device, stream and memory of one call. PyTorch calls an AMD GPU "cuda" too.
class DeviceCall {
 public:
  static constexpr c10::DeviceType device_type = c10::DeviceType::CUDA;
  static constexpr c10::DispatchKey kernel_key = c10::DispatchKey::CUDA;
  static constexpr c10::DispatchKey autocast_key = c10::DispatchKey::AutocastCUDA;

  /// `result` is a tensor that PyTorch has just allocated.
  explicit DeviceCall(const at::Tensor& result)
      : guard_(result.device()), allocator_(result.storage().allocator()) {
    // This function has one name under CUDA and ROCm, and needs the headers of neither.
    TORCH_CHECK(aoti_torch_get_current_cuda_stream(result.get_device(), &stream_) == 0,
                "PyTorch has no current stream for ", result.device());
  }

  [[nodiscard]] void* stream() const { return stream_; }

  /// Keeps the tensor, so that the allocator cannot hand out a temporary's memory before the
  /// launch. Here and below, an undefined tensor gives null.
  const void* input(const at::Tensor& tensor) {
    return tensor.defined() ? inputs_.emplace_back(tensor).const_data_ptr() : nullptr;
  }

  /// For a tensor without gaps. `updated` is for one that the kernels write only in part.
  void* output(const at::Tensor& tensor) {
    return tensor.defined() ? tensor.mutable_data_ptr() : nullptr;
  }
  void* updated(const at::Tensor& tensor) { return output(tensor); }

  /// It may be freed before the kernels end, as the allocator reuses it only on the same stream.
  Workspace workspace(std::size_t bytes) {
    if (bytes == 0) return {};
    workspace_ = allocator_->allocate(bytes);
    return {workspace_.get(), bytes};
  }

  void finish() {}

 private:
  c10::DeviceGuard guard_;
  c10::Allocator* allocator_;
  c10::SmallVector<at::Tensor, 8> inputs_;
  c10::DataPtr workspace_;
  void* stream_ = nullptr;
};

}  // namespace cohort::pytorch
