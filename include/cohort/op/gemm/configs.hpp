// Which table of configurations each type of GEMM chooses from.
#pragma once

#include "cohort/core/config.hpp"
#include "cohort/op/common/tile_configs.hpp"
#include "cohort/op/gemm/call.hpp"

namespace cohort {

namespace detail {

/// For gated GEMMs. A wave must hold both 128 gates and their values, hence tile_n and waves_n.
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

template <bool is_gated, bool is_plain, bool has_own_pipeline = false>
constexpr const auto& config_table() {
  if constexpr (has_own_pipeline) {
    return vector_configs;
  } else if constexpr (is_gated) {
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
                         detail::is_plain(detail::FormOf<Gemm>::kind),
                         !std::is_void_v<typename detail::FormOf<Gemm>::OwnParts>>();

}  // namespace cohort
