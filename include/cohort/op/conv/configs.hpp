// What an unpinned call chooses from. The entries and their order may change between releases.
//
// In an NHWGC convolution, Loader::box also stands for simpler addressing: merged channels must be
// contiguous, and for backward-weight the forward output must be a plain matrix of pixels.
#pragma once

#include "cohort/core/config.hpp"

namespace cohort {

/// Forward and backward-data: M counts pixels, and N the result's channels. On sm_90 these get
/// one more stage where the store leaves room for it.
inline constexpr Config conv_configs[] = {
    {Target::gfx942, 128, 128, 2, 2, 1, Loader::box, 2},
    {Target::gfx942, 128, 64, 2, 2, 1, Loader::vector, 2},
    {Target::gfx942, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx950, 128, 128, 2, 2, 2, Loader::box, 2},
    {Target::gfx950, 128, 64, 2, 2, 3, Loader::vector, 2},
    {Target::gfx950, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx1250, 128, 128, 4, 2, 2, Loader::box, 2},
    {Target::gfx1250, 128, 64, 4, 2, 2, Loader::vector, 2},
    {Target::gfx1250, 64, 64, 4, 2, 2, Loader::element, 2},

    {Target::sm_90, 128, 256, 2, 1, 4, Loader::box},
    {Target::sm_90, 128, 192, 2, 1, 4, Loader::box},
    {Target::sm_90, 128, 160, 2, 1, 5, Loader::box},
    {Target::sm_90, 256, 128, 2, 1, 4, Loader::box},
    {Target::sm_90, 128, 128, 2, 1, 6, Loader::box},
    {Target::sm_90, 256, 96, 2, 1, 4, Loader::box},
    {Target::sm_90, 256, 64, 2, 1, 4, Loader::box},
    {Target::sm_90, 128, 64, 2, 1, 8, Loader::box},
    {Target::sm_90, 64, 96, 1, 1, 4, Loader::box, 2},
    {Target::sm_90, 64, 64, 1, 1, 3, Loader::element},
};

/// Backward-weight: M counts the forward output's channels, and N the taps times the input's.
inline constexpr Config conv_weight_configs[] = {
    {Target::gfx942, 128, 128, 2, 2, 1, Loader::box, 2},
    {Target::gfx942, 64, 128, 1, 4, 1, Loader::vector, 2},
    {Target::gfx942, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx950, 128, 128, 2, 2, 2, Loader::box, 2},
    {Target::gfx950, 64, 128, 1, 4, 3, Loader::vector, 2},
    {Target::gfx950, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx1250, 128, 128, 4, 2, 2, Loader::box, 2},
    {Target::gfx1250, 64, 128, 2, 4, 2, Loader::vector, 2},
    {Target::gfx1250, 64, 64, 4, 2, 2, Loader::element, 2},

    {Target::sm_90, 128, 256, 2, 1, 4, Loader::box},
    {Target::sm_90, 128, 192, 2, 1, 4, Loader::box},
    {Target::sm_90, 128, 128, 2, 1, 6, Loader::box},
    {Target::sm_90, 64, 256, 1, 2, 4, Loader::box},
    {Target::sm_90, 64, 192, 1, 1, 6, Loader::box},
    {Target::sm_90, 64, 128, 1, 1, 6, Loader::vector},
    {Target::sm_90, 64, 64, 1, 1, 3, Loader::element},
};

namespace detail {

/// 1x1 filters on NGCHW: M counts the result's channels, and N the pixels or the other channels.
inline constexpr Config pointwise_configs[] = {
    {Target::gfx942, 128, 128, 2, 2, 1, Loader::vector, 2},
    {Target::gfx950, 128, 128, 2, 2, 2, Loader::vector, 2},
    {Target::gfx1250, 128, 128, 4, 2, 2, Loader::vector, 2},
    {Target::sm_90, 128, 128, 2, 1, 6, Loader::vector},
    {Target::sm_90, 64, 128, 1, 1, 4, Loader::vector, 2},
};

}  // namespace detail
}  // namespace cohort
