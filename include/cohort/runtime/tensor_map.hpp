// Encodes tensor maps for sm_90's copy engine. The driver is found at run time, not linked.
#pragma once

#include "cohort/core/config.hpp"
#include "cohort/core/tensor_map.hpp"
#include "cohort/runtime/api.hpp"

#if COHORT_NVIDIA
#include <cuda.h>
#endif

namespace cohort::detail {

constexpr bool uses_maps(const Config& config) {
  return config.loader == Loader::box && config.target == Target::sm_90;
}

/// A map whose box is `box_lines` swizzled lines of one K step.
inline Status encode_tensor_map([[maybe_unused]] TensorMap& map, [[maybe_unused]] int element_bytes,
                                [[maybe_unused]] const MappedTensor& tensor,
                                [[maybe_unused]] int box_lines) {
#if COHORT_NVIDIA
  static const auto encoder = [] {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  if (encoder == nullptr) return Status(StatusCode::runtime_error, "the driver has no tensor maps");

  const auto wide = [](auto value) { return static_cast<cuuint64_t>(value); };
  const cuuint64_t extents[] = {wide(tensor.line_length), wide(tensor.lines),
                                wide(tensor.matrices)};
  const cuuint64_t strides[] = {wide(tensor.line_stride), wide(tensor.matrix_stride)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(step_bytes / element_bytes),
                            static_cast<cuuint32_t>(box_lines), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  const auto type = element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                    : element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                         : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  const auto encode = [&] {
    return encoder(reinterpret_cast<CUtensorMap*>(&map), type, 3, const_cast<void*>(tensor.data),
                   extents, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                   CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult result = encode();
  if (int device = 0; result == CUDA_ERROR_INVALID_CONTEXT && cudaGetDevice(&device) == 0) {
    // A thread that has not used the GPU yet has no context.
    COHORT_DETAIL_TRY(from_runtime(cudaSetDevice(device), "selecting the device"));
    result = encode();
  }
  if (result != CUDA_SUCCESS) {
    return Status(StatusCode::runtime_error, "encoding a tensor map failed with driver error ",
                  static_cast<int>(result));
  }
#endif
  return {};
}

}  // namespace cohort::detail
