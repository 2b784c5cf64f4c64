#pragma once

#include "cohort/core/config.hpp"

namespace cohort {

/// What an unpinned call chooses from. The entries and their order may change between releases.
inline constexpr Config gemm_configs[] = {
    {Target::gfx942, 256, 128, 4, 2, 1, Loader::vector},
    {Target::gfx942, 64, 128, 1, 4, 1, Loader::vector, 2},
    {Target::gfx942, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx950, 256, 256, 2, 4, 2, Loader::vector},
    {Target::gfx950, 64, 128, 1, 4, 3, Loader::vector, 2},
    {Target::gfx950, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx1250, 256, 256, 2, 4, 4, Loader::box},
    {Target::gfx1250, 64, 128, 1, 4, 4, Loader::box, 2},
    {Target::gfx1250, 64, 64, 4, 2, 2, Loader::element, 2},

    {Target::sm_90, 128, 256, 2, 1, 4, Loader::box},
    {Target::sm_90, 128, 128, 2, 1, 6, Loader::box},
    {Target::sm_90, 64, 128, 1, 1, 4, Loader::box, 2},
    {Target::sm_90, 64, 64, 1, 1, 3, Loader::element},
};

}  // namespace cohort
