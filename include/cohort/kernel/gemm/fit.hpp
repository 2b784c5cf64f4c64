// Which groups a configuration can take.
#pragma once

#include <cstdint>

#include "cohort/core/config.hpp"
#include "cohort/kernel/gemm/kind.hpp"

namespace cohort::detail {

/// The rule that keeps a kind from having a kernel for this configuration, or null.
COHORT_HOST_DEVICE constexpr const char* missing_kernel(Config config, const GemmKind& kind) {
  if (kind.gated && (config.waves_n != 1 || config.tile_n != 256)) {
    return "a gated GEMM needs tile_n = 256 and waves_n = 1";
  }
  if (kind.scaling == Scaling::mx && has_few_registers(config))
    return "MX scales need a smaller tile";
  if (config.loader == Loader::element) return nullptr;
  if (!kind.a_along_k() && (kind.has_bytes() || kind.gathered)) return "it needs a row-major a";
  if (!kind.b_along_k() && (kind.has_bytes() || kind.gated)) return "it needs a column-major b";
  return nullptr;
}

/// Whether TMA or TDM loads A (side 0) or B (side 1).
COHORT_HOST_DEVICE constexpr bool uses_dma(Config config, const GemmKind& kind, int side) {
  const bool offers[] = {!kind.gathered, kind.b.layout != Layout::preshuffled};
  if (config.loader != Loader::box) return false;
  if (config.target == Target::gfx1250) return offers[0] && offers[1];
  return config.target == Target::sm_90 && (side == 0 ? offers[0] && kind.a.element_values == 1
                                                      : offers[1] && kind.b.element_values == 1);
}

COHORT_HOST_DEVICE constexpr bool uses_map(Config config, const GemmKind& kind, int side) {
  return config.target == Target::sm_90 && uses_dma(config, kind, side);
}

/// What an operand lacks for a fast loader, or null.
COHORT_HOST_DEVICE const char* misfit(Config config, const GemmKind& kind, const AnyGroup& group,
                                      int side) {
  const Matrix matrix = side == 0 ? kind.matrix_a(group) : kind.matrix_b(group);
  if (config.loader == Loader::element || group.m == 0 || group.n == 0 || group.k == 0)
    return nullptr;
  const std::int64_t stride = matrix.stride() * matrix.element_bytes;
  const std::int64_t length = matrix.length * matrix.element_bytes;
  if (!is_aligned(matrix.data, chunk_bytes)) return "an address that is a multiple of 16 bytes";
  if (stride % chunk_bytes != 0) return "a stride that is a multiple of 16 bytes";
  if (side == 1 && kind.scaling == Scaling::block && has_few_registers(config) &&
      group.b_scales.data != nullptr) {
    const Grouping grouping = group.b_scales.grouping;
    const bool has_blocks = grouping == Grouping::per_block && (!kind.gated || group.n % 128 == 0);
    if (!has_blocks && grouping != Grouping::per_matrix) return "one scale for every 128 columns";
  }
  if (uses_dma(config, kind, side))
    return stride >> 40 == 0 ? nullptr : "a stride below 2^40 bytes";
  if (length % chunk_bytes != 0) return "lines that are a multiple of 16 bytes long";
  const bool is_scattered = side == 0 ? kind.gathered : kind.gated;
  const std::int64_t tile_lines = max(max(config.tile_m, config.tile_n), kind.step());
  const std::int64_t lines = is_scattered ? matrix.count : min(tile_lines, matrix.count);
  return (lines - 1) * stride <= max_extent - 2048 ? nullptr : "a tile that spans less than 2 GiB";
}

}  // namespace cohort::detail
