#pragma once

#include <cstdint>

namespace cohort {

/// In elements. The stride of an axis of size 1 does not matter.
struct ImageStrides {
  std::int64_t batch = 0;
  std::int64_t group = 0;
  std::int64_t channel = 0;
  std::int64_t depth = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

}  // namespace cohort
