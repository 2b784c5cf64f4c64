// What the host tells the quantization kernels about a problem, apart from pointers and recipe.
#pragma once

#include <cstdint>

#include "cohort/core/fast_divisor.hpp"
#include "cohort/core/scales.hpp"

namespace cohort::detail {

/// A lane loads this many adjacent bytes of unquantized values at a time: a piece.
inline constexpr int piece_bytes = 32;

/// A stack of matrices, one for each expert.
struct QuantShape {
  int rows;
  int cols;
  /// In unquantized elements, and in bytes of codes.
  std::int64_t value_stride;
  std::int64_t code_stride;
  ScaleMap scales;
  const std::int32_t* live_counts;
  int live_factor;
  /// Every row starts where whole pieces of values and of codes can move at full width.
  bool is_aligned;
};

/// How the blocks of a launch share the work. A tile is what a block does in one step; each
/// expert has blocks of its own, which take its live tiles in turn.
struct QuantGrid {
  FastDivisor blocks_per_expert;
  /// A subgroup of 2^subgroup_shift adjacent lanes takes one quantization group.
  FastDivisor groups_per_row;
  int subgroup_shift;
  /// Adjacent subgroups go down a column of groups, and not along a row.
  bool by_columns;
  int threads;
  /// The blocks that can start while the kernel before is still running.
  int early_blocks;
  /// Unless 0, each block prefetches the tile this many groups past its own. Rows must be packed.
  unsigned lookahead;
};

/// The compile-time choices of the kernels that hold a whole group in registers.
struct GroupConfig {
  /// A lane's pieces of one group. They interleave with those of the rest of its subgroup.
  int pieces;
  /// On sm_90, limits the registers so that this many of the largest blocks fit.
  int blocks_per_unit = 1;
  bool may_go_by_columns = false;
};

/// QuantizeStaged's block size, and the TDM boxes in its tile.
inline constexpr int staged_threads = 64;
inline constexpr int staged_boxes = 2;

/// On sm_90, QuantizeGroups' shared-memory carveout. Reserving part of it limits the occupancy.
inline constexpr int quant_pool_bytes = 32 * 1024;

/// The largest block.
inline constexpr int quant_threads = 256;
/// The pieces that a lane of QuantizeRegions has in flight.
inline constexpr int region_batch = 4;
/// Dequantization goes in segments of this many columns, which never straddle two groups.
inline constexpr int dequantize_cols = 32;

}  // namespace cohort::detail
