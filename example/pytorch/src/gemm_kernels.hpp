// The grouped GEMMs of a training step behind plain C++, so that no source has both the kernels'
// headers and PyTorch's.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/status.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/op/gemm/arguments.hpp"

namespace cohort::pytorch {

/// The fields of GroupedGemm or RaggedKGemm. E is packed, and its rows past the last end are zero.
struct GemmCall {
  /// `ends` cuts K: A is column-major and B row-major. Otherwise it cuts M, and A is row-major.
  bool cuts_k = false;
  /// If `ends` cuts M.
  Layout b_layout = Layout::column_major;
  /// Otherwise f16.
  bool is_bf16 = false;
  const void* a = nullptr;
  const void* b = nullptr;
  void* e = nullptr;
  const std::int32_t* ends = nullptr;
  std::int64_t groups = 0;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t b_group_stride = 0;
};

std::size_t workspace_bytes(const GemmCall& call);
Status run(const GemmCall& call, Workspace workspace, void* stream);

}  // namespace cohort::pytorch
