#pragma once

#include <cstdint>

#include "cohort/core/unset.hpp"
#include "cohort/tile/view/matrix.hpp"

namespace cohort {

/// A whole operand as the host sees it: equal matrices of `rows` (A's M or B's N) by `depth`.
/// Knowing it, run_tiles can check its alignment and have TMA or TDM load it.
template <class T, Major major_index = Major::k>
struct MatrixStack {
  static_assert(major_index != Major::any, "a MatrixStack is contiguous along Major::k or mn");
  using Element = T;
  static constexpr Major major = major_index;

  const T* data = nullptr;
  std::int64_t rows = detail::unset;
  std::int64_t depth = detail::unset;
  std::int64_t matrices = 1;
  /// Elements from one contiguous line, or one matrix, to the next. 0 means packed.
  std::int64_t stride = 0;
  std::int64_t matrix_stride = 0;
};

/// Where a tile starts in a MatrixStack.
struct StackTile {
  int matrix;
  int row;
};

}  // namespace cohort
