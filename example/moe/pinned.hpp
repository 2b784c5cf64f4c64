// Lets an Instance run each configuration of a GEMM's table. That adds no kernel to its source.
#pragma once

#include <cstddef>

namespace cohort::moe {

template <class Gemm>
struct Pinned {
  Gemm gemm;
  /// In gemm_configs_for<Gemm>.
  std::size_t index;
};

}  // namespace cohort::moe
