// Which table of configurations each type of GEMM chooses from.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "cohort/core/config.hpp"
#include "cohort/kernel/gemm/fit.hpp"
#include "cohort/op/common/tile_configs.hpp"
#include "cohort/op/gemm/call.hpp"

namespace cohort {

namespace detail {

/// For gated GEMMs on sm_90, and those that quantize on AMD, whose tiles have 128 results in a row.
inline constexpr Config gated_configs[] = {
    {Target::gfx942, 128, 256, 2, 4, 1, Loader::vector, 1, MainLoop::ping_pong},
    {Target::gfx942, 128, 256, 8, 1, 1, Loader::vector},
    {Target::gfx942, 32, 256, 1, 4, 1, Loader::vector},
    {Target::gfx942, 64, 256, 4, 1, 1, Loader::element},

    {Target::gfx950, 128, 256, 2, 4, 3, Loader::vector, 1, MainLoop::ping_pong},
    {Target::gfx950, 128, 256, 8, 1, 3, Loader::vector},
    {Target::gfx950, 32, 256, 1, 4, 2, Loader::vector, 2},
    {Target::gfx950, 64, 256, 4, 1, 1, Loader::element},

    {Target::gfx1250, 128, 256, 2, 4, 4, Loader::box, 1, MainLoop::split_barrier},
    {Target::gfx1250, 128, 256, 8, 1, 4, Loader::box},
    {Target::gfx1250, 32, 256, 1, 4, 2, Loader::vector, 2},
    {Target::gfx1250, 64, 256, 4, 1, 1, Loader::element},

    {Target::sm_90, 128, 256, 2, 1, 4, Loader::box},
    {Target::sm_90, 64, 256, 1, 1, 5, Loader::box},
    {Target::sm_90, 64, 256, 1, 1, 2, Loader::element},
};

/// AMD's for decoding, where both operands are contiguous along K. A stream takes the place of the
/// tile of 16 rows if A has 16 bits.
inline constexpr Config decode_configs[] = {
    {Target::gfx942, 32, 128, 1, 4, 1, Loader::vector, 2},
    {Target::gfx942, 16, 64, 1, 2, 1, Loader::vector, 4},

    {Target::gfx950, 32, 128, 1, 4, 3, Loader::vector, 2},
    {Target::gfx950, 16, 64, 1, 2, 3, Loader::vector, 4},

    {Target::gfx1250, 32, 128, 1, 4, 4, Loader::box, 2},
    {Target::gfx1250, 16, 64, 1, 2, 4, Loader::box, 4},
};

/// For few rows. Each step then loads 32 KiB of weights, whatever their width. With twice as many
/// compute units to fill, AMD's tiles stay narrower.
constexpr Config stream_config(Target target, int weight_bits) {
  const int tile_n = min(512 / weight_bits, target == Target::sm_90 ? 128 : 64);
  return {target, 16, tile_n, 1, tile_n / 32, 1, Loader::stream, 2};
}

inline constexpr Config few_rows_mixed_input{Target::sm_90, 16, 128, 1, 1, 4, Loader::box, 2};

/// sm_90's for plain weight-only operands.
inline constexpr Config mixed_input_configs[] = {
    {Target::sm_90, 128, 256, 1, 2, 3, Loader::box},
    {Target::sm_90, 64, 256, 1, 2, 3, Loader::box},
    few_rows_mixed_input,
};

constexpr std::span<const Config> tiled_configs(Target target, const GemmKind& kind) {
  if (kind.gated && (target == Target::sm_90 || kind.e_bytes == 1)) return gated_configs;
  const bool is_plain = kind.b.element_bytes == 2 && !kind.gathered && !kind.gated &&
                        kind.b.layout != Layout::preshuffled;
  if (is_plain) return gemm_configs;
  return expert_configs;
}

/// Whether the registers hold 256 x 256 accumulators beside what this kind of GEMM needs.
constexpr bool fits_largest_tile(Target target, const GemmKind& kind) {
  if (is_widened(target, kind, 1)) return false;
  const bool is_scaled = kind.scaling != Scaling::after_sum;
  if (kind.gated) return target == Target::gfx950 && !is_scaled;
  if (kind.b.layout == Layout::preshuffled || kind.gathered)
    return target != Target::gfx942 && kind.scaling != Scaling::block;
  // gfx942 also loads through them, and transposes there.
  return target != Target::gfx942 || (!is_scaled && kind.a_along_k() == kind.b_along_k());
}

/// A table's entry, changed where this kind of GEMM needs it.
constexpr Config fitted(Config config, const GemmKind& kind) {
  if (config.main_loop != MainLoop::plain && !fits_largest_tile(config.target, kind))
    config.tile_m = min(config.tile_m, 128);
  if (kind.gated && pair_rows(config) < 16) {
    config.waves_m *= 2;
    config.waves_n /= 2;
  }
  return config;
}

/// Calls add(config) for each configuration of a target.
template <class Add>
constexpr void list_configs(Target target, const GemmKind& kind, const Add& add) {
  const int weight_bits = 8 * kind.b.element_bytes / kind.b.element_values;
  const Config stream = stream_config(target, weight_bits);
  const bool has_stream = missing_kernel(stream, kind) == nullptr;
  const bool mixes =
      target == Target::sm_90 && has_stream && mixes_inputs(mixed_input_configs[0], kind);
  if (mixes) std::ranges::for_each(mixed_input_configs, add);
  for (const Config& config : tiled_configs(target, kind)) {
    if (config.target == target && (!mixes || config.loader == Loader::element))
      add(fitted(config, kind));
  }
  const bool decodes = kind.a_along_k() && kind.b_along_k() && kind.e_bytes != 1;
  for (const Config& config : decode_configs) {
    if (decodes && config.target == target && (!has_stream || config.tile_m != stream.tile_m))
      add(config);
  }
  // A stream of 4-bit weights has tiles no narrower than the mixed ones, and widens more slowly.
  if (has_stream && (!mixes || weight_bits != 4)) add(stream);
}

/// Counts all targets' configurations, and keeps as many as `room` holds. This is no template, as
/// nvcc 13.0 crashes on generic lambdas in a variable template's initializer.
constexpr std::size_t list_all_configs(const GemmKind& kind, std::span<Config> room = {}) {
  std::size_t count = 0;
  for (const Target target : {Target::gfx942, Target::gfx950, Target::gfx1250, Target::sm_90}) {
    list_configs(target, kind, [&](const Config& config) {
      if (count < room.size()) room[count] = config;
      ++count;
    });
  }
  return count;
}

template <std::size_t count>
constexpr std::array<Config, count> all_configs(const GemmKind& kind) {
  std::array<Config, count> all{};
  list_all_configs(kind, all);
  return all;
}

template <class Traits>
inline constexpr auto own_configs = all_configs<list_all_configs(Traits::kind)>(Traits::kind);

template <class Traits>
constexpr const auto& config_table() {
  if constexpr (std::is_void_v<typename Traits::OwnParts>) {
    return own_configs<Traits>;
  } else {
    return vector_configs;
  }
}

}  // namespace detail

/// The table of a type of GEMM.
template <class Gemm>
inline constexpr const auto& gemm_configs_for = detail::config_table<detail::FormOf<Gemm>>();

}  // namespace cohort
