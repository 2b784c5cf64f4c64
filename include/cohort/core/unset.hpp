// The default of a size that a caller must give.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>

#include "cohort/core/macros.hpp"

namespace cohort::detail {

/// Not 0, since a call that forgot a size would then succeed and write zeros, or nothing.
inline constexpr std::int64_t unset = std::numeric_limits<std::int64_t>::min();

/// Arguments without an output have no result to lose, so their unset sizes are 0.
template <std::same_as<std::int64_t>... Sizes>
COHORT_HOST_DEVICE constexpr void default_to_empty(const void* output, Sizes&... sizes) {
  if (output == nullptr) ((sizes = sizes == unset ? 0 : sizes), ...);
}

}  // namespace cohort::detail
