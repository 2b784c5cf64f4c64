// The halo tiles that the time model and the tuner choose from. Plain C++.
#pragma once

#include <array>

#include "cohort/core/halo_limits.hpp"

namespace cohort::detail {

/// Positions along image, depth, height and width.
inline constexpr std::array<int, 4> halo_tile_shapes[] = {
    {1, 1, 14, 8}, {1, 1, 7, 16}, {2, 1, 7, 8}, {1, 2, 7, 8},  {1, 1, 28, 8}, {1, 1, 14, 16},
    {1, 1, 7, 32}, {4, 1, 7, 8},  {1, 4, 7, 8}, {1, 2, 14, 8}, {1, 1, 21, 16}};

}  // namespace cohort::detail
