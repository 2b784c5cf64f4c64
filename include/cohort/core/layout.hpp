#pragma once

#include <cstdint>

namespace cohort {

enum class Layout : std::uint8_t {
  row_major,
  column_major,
  /// For B only: what `preshuffle` writes. Its stride must be 0.
  preshuffled
};

}  // namespace cohort
