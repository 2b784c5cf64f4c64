// The extra inputs of a multi-D epilogue. Plain C++: it needs no GPU compiler.
#pragma once

#include <array>
#include <cstdint>

namespace cohort {

/// A tensor of f16, bf16 or float with a value for each GemmPosition. Strides count elements, and
/// unlike a GEMM's, one of 0 broadcasts. The defaults describe a bias that all groups share.
template <class T>
struct DTensor {
  /// It may be E's own memory, with E's strides.
  const T* data = nullptr;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;
  std::int64_t group_stride = 0;
};

/// A tensor of its own for each group, whose group_stride is ignored.
template <class T>
struct DTensorList {
  /// Device memory, so the host cannot check the entries. Those of empty groups are not read.
  const DTensor<T>* groups = nullptr;
};

namespace detail {

/// What the host can see of a D.
struct DView {
  const char* member;
  DTensor<void> tensor;
  int element_bytes;
};

/// An epilogue's D tensors. MultiD has an overload; what other functors read is unknown.
template <class Epilogue>
std::array<DView, 0> d_views(const Epilogue& /*epilogue*/) {
  return {};
}

}  // namespace detail
}  // namespace cohort
