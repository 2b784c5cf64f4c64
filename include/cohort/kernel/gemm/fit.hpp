// Which groups a configuration can take.
#pragma once

#include <cstdint>

#include "cohort/core/config.hpp"
#include "cohort/kernel/gemm/kind.hpp"

namespace cohort::detail {

/// These have no matrix instruction that applies MX scales, so both operands are widened to bf16.
COHORT_HOST_DEVICE constexpr bool widens_mx(Target target) {
  return target == Target::gfx942 || target == Target::sm_90;
}

/// Whether A (side 0) or B (side 1) is a WidenedView.
COHORT_HOST_DEVICE constexpr bool is_widened(Target target, const GemmKind& kind, int side) {
  return kind.scaling == Scaling::mx ? widens_mx(target)
                                     : side == 1 && kind.scaling == Scaling::weight_only;
}

/// Whether a weight-only GEMM has a MixedInputPipeline, given a row-major A and plain weights.
COHORT_HOST_DEVICE constexpr bool mixes_inputs(Config config) {
  return config.target == Target::sm_90 && config.loader == Loader::box && config.waves_m == 1 &&
         config.tile_n == 128 * config.waves_n &&
         (config.tile_m == 16 || config.tile_m == 64 || config.tile_m == 128);
}

COHORT_HOST_DEVICE constexpr bool mixes_inputs(Config config, const GemmKind& kind) {
  return mixes_inputs(config) && kind.scaling == Scaling::weight_only && kind.a_along_k() &&
         kind.b.layout == Layout::column_major;
}

/// The gates that lie together in a gated tile. Their values follow, in the same wave.
COHORT_HOST_DEVICE constexpr int pair_rows(Config config) {
  return config.tile_n / (config.loader == Loader::stream ? 1 : config.waves_n) / 2;
}

/// Whether four waves together quantize a gated tile's 128 results.
COHORT_HOST_DEVICE constexpr bool joins_groups(Config config) {
  return config.target != Target::sm_90 && config.tile_n == 256 && config.waves_n == 4;
}

/// The rule that keeps a kind from having a kernel for this configuration, or null.
COHORT_HOST_DEVICE constexpr const char* missing_kernel(Config config, const GemmKind& kind) {
  const bool is_stream = config.loader == Loader::stream;
  if (kind.gated && kind.e_bytes == 1 &&
      (is_stream || (pair_rows(config) != 128 && !joins_groups(config))))
    return "a quantizing GEMM needs 256 columns in each wave, or on AMD in four together";
  if (kind.gated && !is_stream &&
      pair_rows(config) % (config.target == Target::sm_90 ? 64 : 16) != 0)
    return "a gated GEMM needs a multiple of 32 columns in each wave, or on sm_90 of 128";
  if (config.loader == Loader::element) return nullptr;
  if (is_stream && kind.has_bytes()) return "it needs a 16-bit a";
  if (!kind.a_along_k() && (kind.has_bytes() || kind.gathered || is_stream))
    return "it needs a row-major a";
  if (!kind.b_along_k() && (kind.b.element_bytes == 1 || kind.gated || is_stream))
    return "it needs a column-major b";
  return nullptr;
}

/// Whether TMA or TDM loads A (side 0) or B (side 1).
COHORT_HOST_DEVICE constexpr bool uses_dma(Config config, const GemmKind& kind, int side) {
  const bool offers[] = {!kind.gathered && !is_widened(config.target, kind, 0),
                         mixes_inputs(config, kind) || (kind.b.layout != Layout::preshuffled &&
                                                        !is_widened(config.target, kind, 1))};
  if (config.loader != Loader::box) return false;
  // TDM may also copy B alone there, for which the other loaders' rules are enough.
  if (config.target == Target::gfx1250)
    return offers[0] && offers[1] && (!kind.gated || splits_pairs(config, pair_rows(config), 2));
  return config.target == Target::sm_90 && (side == 0 ? offers[0] : offers[1]);
}

COHORT_HOST_DEVICE constexpr bool uses_map(Config config, const GemmKind& kind, int side) {
  return config.target == Target::sm_90 && uses_dma(config, kind, side);
}

/// What an operand lacks for a fast loader, or null.
COHORT_HOST_DEVICE const char* misfit(Config config, const GemmKind& kind, const AnyGroup& group,
                                      int side) {
  const Matrix matrix = kind.operand(group, side);
  if (config.loader == Loader::element || !has_products(group)) return nullptr;
  const std::int64_t stride = matrix.stride() * matrix.element_bytes;
  const std::int64_t length = matrix.length * matrix.element_bytes;
  if (!is_aligned(matrix.data, chunk_bytes)) return "an address that is a multiple of 16 bytes";
  if (stride % chunk_bytes != 0) return "a stride that is a multiple of 16 bytes";
  // TMA and realignment fill a line up with zeros, but a code of zero need not mean zero.
  const bool fills_lines =
      (uses_dma(config, kind, side) || kind.is_realigned) && !is_widened(config.target, kind, side);
  if (!fills_lines && length % chunk_bytes != 0)
    return "lines that are a multiple of 16 bytes long";
  if (uses_dma(config, kind, side))
    return stride >> 40 == 0 ? nullptr : "a stride below 2^40 bytes";
  const bool is_scattered = side == 0 ? kind.gathered : kind.gated;
  const std::int64_t tile_lines = max(max(config.tile_m, config.tile_n), kind.step());
  const std::int64_t lines = is_scattered ? matrix.count : min(tile_lines, matrix.count);
  return (lines - 1) * stride <= max_extent - 2048 ? nullptr : "a tile that spans less than 2 GiB";
}

}  // namespace cohort::detail
