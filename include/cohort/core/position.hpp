// What an epilogue functor learns about the value that it is given.
#pragma once

#include <cstdint>

namespace cohort {

/// Where in E a value is going. For GroupedGemm, `row` counts packed rows; otherwise the group's.
struct GemmPosition {
  int row;
  int column;
  int group;
};

/// Where a value is going, in y or dx.
struct ConvPosition {
  int batch;
  int channel;  ///< Counted over all groups.
  int depth;
  int height;
  int width;
  std::int64_t offset;  ///< In elements from the tensor's start.
};

}  // namespace cohort
