#pragma once

#include <cstdint>

#include "cohort/core/math.hpp"

namespace cohort::detail {

/// A bit for each row and column of a small patch that is not to be loaded.
struct MissingLines {
  std::uint32_t rows;
  std::uint32_t columns;
};

/// The bits of the lines before `first`, and from `end` on. A patch has at most 31.
COHORT_HOST_DEVICE constexpr std::uint32_t bits_outside(int first, int end) {
  constexpr int most = 31;
  return ~(~0U << min(max(first, 0), most)) | (~0U << min(max(end, 0), most));
}

}  // namespace cohort::detail
