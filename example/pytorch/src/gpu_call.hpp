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
  /// What most convolutions can do with. The allocator has a block of this size after one call.
  static constexpr std::size_t usual_workspace_bytes = std::size_t{32} << 20;

  /// `result` is a tensor that PyTorch has just allocated.
  explicit DeviceCall(const at::Tensor& result)
      : guard_(result.device()), allocator_(result.storage().allocator()) {
    // This function has one name under CUDA and ROCm, and needs the headers of neither.
    TORCH_CHECK(aoti_torch_get_current_cuda_stream(result.get_device(), &stream_) == 0,
                "PyTorch has no current stream for ", result.device());
  }

  [[nodiscard]] void* stream() const { return stream_; }
  const void* input(const at::Tensor& tensor) { return tensor.const_data_ptr(); }
  void* output(const at::Tensor& tensor) { return tensor.mutable_data_ptr(); }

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
  c10::DataPtr workspace_;
  void* stream_ = nullptr;
};

}  // namespace cohort::pytorch
