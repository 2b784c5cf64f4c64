// What an unpinned call chooses from. The entries and their order may change between releases.
#pragma once

#include "cohort/core/config.hpp"
#include "cohort/op/gemm/call.hpp"

namespace cohort {

/// For 16-bit operands. Each target has a large tile, one for few rows, and one for any alignment.
inline constexpr Config gemm_configs[] = {
    {Target::gfx942, 256, 256, 2, 4, 1, Loader::vector},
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

namespace detail {

/// For 8-bit, gathered or preshuffled operands, which need registers of their own.
inline constexpr Config expert_configs[] = {
    {Target::gfx942, 128, 256, 2, 4, 1, Loader::vector},
    {Target::gfx942, 64, 128, 1, 4, 1, Loader::vector, 2},
    {Target::gfx942, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx950, 128, 256, 2, 4, 3, Loader::vector},
    {Target::gfx950, 64, 128, 1, 4, 3, Loader::vector, 2},
    {Target::gfx950, 64, 64, 2, 2, 2, Loader::element, 2},

    {Target::gfx1250, 128, 256, 2, 4, 4, Loader::box},
    {Target::gfx1250, 64, 128, 1, 8, 4, Loader::box, 2},
    {Target::gfx1250, 64, 64, 4, 2, 2, Loader::element, 2},

    {Target::sm_90, 128, 256, 2, 1, 4, Loader::box},
    {Target::sm_90, 64, 128, 1, 1, 8, Loader::box},
    {Target::sm_90, 64, 192, 1, 1, 6, Loader::box},
    {Target::sm_90, 64, 64, 1, 1, 3, Loader::element},
};

/// A wave holds 128 gates and their values.
inline constexpr Config gated_configs[] = {
    {Target::gfx942, 128, 256, 8, 1, 1, Loader::vector},
    {Target::gfx942, 64, 256, 4, 1, 1, Loader::element},

    {Target::gfx950, 128, 256, 8, 1, 3, Loader::vector},
    {Target::gfx950, 64, 256, 4, 1, 1, Loader::element},

    {Target::gfx1250, 128, 256, 8, 1, 4, Loader::box},
    {Target::gfx1250, 64, 256, 4, 1, 1, Loader::element},

    {Target::sm_90, 128, 256, 2, 1, 4, Loader::box},
    {Target::sm_90, 64, 256, 1, 1, 5, Loader::box},
    {Target::sm_90, 64, 256, 1, 1, 2, Loader::element},
};

template <bool is_gated, bool is_plain>
constexpr const auto& config_table() {
  if constexpr (is_gated) {
    return gated_configs;
  } else if constexpr (is_plain) {
    return gemm_configs;
  } else {
    return expert_configs;
  }
}

constexpr bool is_plain(const GemmKind& kind) {
  return !kind.has_bytes() && !kind.gathered && kind.b.layout != Layout::preshuffled;
}

}  // namespace detail

/// The table of a type of GEMM.
template <class Gemm>
inline constexpr const auto& gemm_configs_for =
    detail::config_table<detail::FormOf<Gemm>::kind.gated,
                         detail::is_plain(detail::FormOf<Gemm>::kind)>();

}  // namespace cohort
