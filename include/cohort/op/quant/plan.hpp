// Which kernel a quantization gets, and on what grid. Plain C++.
#pragma once

#include <bit>
#include <cstdint>

#include "cohort/core/quant_shape.hpp"
#include "cohort/core/target.hpp"

namespace cohort::detail {

enum class QuantKernel : std::uint8_t {
  regions,  ///< Takes everything.
  general,  ///< Groups in registers, with any recipe and with gating.
  plain,    ///< Groups in registers, compiled for the formats. It neither gates nor divides.
  staged    ///< As `plain`, staged in LDS by gfx1250's TDM.
};

constexpr GroupConfig general_config(Target target) {
  if (target == Target::gfx1250) return {.pieces = 2, .may_go_by_columns = true};
  return {.pieces = 1};
}

constexpr GroupConfig plain_config(Target target, CodeFormat format) {
  if (target != Target::sm_90) return general_config(target);
  // Without a conversion instruction, a lane spreads its fixed costs over more values.
  if (!is_fp8(format) || is_fnuz(format)) return {.pieces = 2, .blocks_per_unit = 4};
  return {.pieces = 1, .blocks_per_unit = 5};
}

struct QuantPlan {
  QuantKernel kernel;
  QuantGrid grid;
  int blocks;
  /// Shared memory that a block of `plain` reserves without using it.
  int ballast_bytes = 0;
};

/// For a problem that is not empty.
class QuantPlanner {
 public:
  QuantPlanner(const QuantShape& shape, int experts, int value_bytes, Target target,
               int compute_units)
      : shape_(shape),
        experts_(experts),
        value_bytes_(value_bytes),
        target_(target),
        compute_units_(compute_units) {}

  [[nodiscard]] QuantPlan quantize(CodeFormat format, bool gates_or_divides) const {
    const bool fits_registers = shape_.scales.grouping() <= Grouping::per_128 &&
                                shape_.is_aligned && shape_.cols % piece_cols() == 0;
    if (!fits_registers) return regions();
    const QuantKernel kernel = gates_or_divides ? QuantKernel::general : QuantKernel::plain;
    const int pieces =
        (gates_or_divides ? general_config(target_) : plain_config(target_, format)).pieces;
    const int lanes = group_width() / (piece_cols() * pieces);
    if (target_ == Target::gfx1250) return for_gfx1250(kernel, lanes);
    if (target_ == Target::sm_90) return for_sm_90(kernel, lanes, pieces);
    return groups(kernel, lanes, quant_threads);
  }

  [[nodiscard]] QuantPlan dequantize() const {
    const int lanes = dequantize_cols / piece_cols();
    const int segments = ceil_div(shape_.cols, dequantize_cols);
    return plan(QuantKernel::regions, segments, lanes, quant_threads,
                ceil_div(shape_.rows * segments, quant_threads / lanes));
  }

 private:
  /// Follows AITER's tuning for gfx1250. Each threshold counts the blocks of the launch it selects.
  [[nodiscard]] QuantPlan for_gfx1250(QuantKernel kernel, int lanes) const {
    const bool by_columns = is_by_columns(shape_.scales.layout());
    const std::int64_t simds = std::int64_t{4} * compute_units_;
    const bool is_wide = all_tiles(lanes, quant_threads) * (by_columns ? 4 : 1) >= simds;
    QuantPlan chosen = groups(kernel, lanes, is_wide ? quant_threads : 64);

    // A staged tile lies in one column of groups, so it needs that many rows.
    const int tile_rows = staged_boxes * staged_threads / lanes;
    const int across = shape_.scales.cols();
    const int staged_tiles = ceil_div(shape_.rows, tile_rows) * across;
    if (by_columns && kernel == QuantKernel::plain && value_bytes_ == 2 &&
        shape_.rows >= tile_rows && std::int64_t{staged_tiles} * experts_ >= 8 * simds) {
      chosen = plan(QuantKernel::staged, across, lanes, staged_threads, staged_tiles);
    }
    chosen.grid.by_columns = by_columns;
    return chosen;
  }

  /// Measured on an H100.
  [[nodiscard]] QuantPlan for_sm_90(QuantKernel kernel, int lanes, int pieces) const {
    const std::int64_t tiles_per_unit = all_tiles(lanes, quant_threads) / compute_units_;
    const bool is_wide = kernel == QuantKernel::plain && tiles_per_unit >= 1;
    QuantPlan chosen = groups(kernel, lanes, is_wide ? quant_threads : 128);
    chosen.grid.early_blocks = 1024 / chosen.grid.threads * compute_units_;

    // DRAM does best on few requests in address order: prefetches of whole tiles, a little ahead.
    const bool is_contiguous = shape_.value_stride == shape_.cols &&
                               shape_.cols % group_width() == 0 && shape_.live_counts == nullptr;
    if (!is_wide || pieces != 1 || !is_contiguous) return chosen;
    constexpr unsigned lookahead_bytes = 2560 * 1024;
    chosen.grid.lookahead = lookahead_bytes / (group_width() * value_bytes_);
    // Four blocks an SM start slower than five, and then go faster. Each also takes 1 KiB itself.
    if (tiles_per_unit >= 128) chosen.ballast_bytes = (quant_pool_bytes / 4) - 1024;
    return chosen;
  }

  [[nodiscard]] int piece_cols() const { return piece_bytes / value_bytes_; }

  [[nodiscard]] int group_width() const {
    return group_cols(shape_.scales.grouping(), shape_.cols);
  }

  /// Of one expert.
  [[nodiscard]] int tiles(int lanes, int threads) const {
    return ceil_div(shape_.scales.rows() * shape_.scales.cols(), threads / lanes);
  }

  [[nodiscard]] std::int64_t all_tiles(int lanes, int threads) const {
    return std::int64_t{tiles(lanes, threads)} * experts_;
  }

  [[nodiscard]] QuantPlan groups(QuantKernel kernel, int lanes, int threads) const {
    return plan(kernel, shape_.scales.cols(), lanes, threads, tiles(lanes, threads));
  }

  [[nodiscard]] QuantPlan regions() const {
    const int batches = min(ceil_div(group_width(), region_batch * piece_cols()), quant_threads);
    const int lanes = shape_.scales.grouping() == Grouping::per_block
                          ? quant_threads
                          : static_cast<int>(std::bit_ceil(static_cast<unsigned>(batches)));
    return groups(QuantKernel::regions, lanes, quant_threads);
  }

  [[nodiscard]] QuantPlan plan(QuantKernel kernel, int groups_per_row, int lanes, int threads,
                               int tiles) const {
    // Keeps a kernel's 32-bit group index from wrapping, and a grid within what HIP launches.
    constexpr int max_blocks = 1 << 22;
    int per_expert = min(tiles, max_blocks / experts_);
    if (shape_.live_counts != nullptr) {
      // Even a block that finds nothing to do takes time to start. So launch only what fills the
      // device a few times, yet enough for one busy expert to reach every compute unit.
      const int per_unit = 16 * quant_threads / threads;
      per_expert = min(per_expert, compute_units_ * ceil_div(per_unit, experts_));
    }
    return {.kernel = kernel,
            .grid = {.blocks_per_expert = FastDivisor(per_expert),
                     .groups_per_row = FastDivisor(groups_per_row),
                     .subgroup_shift = std::countr_zero(static_cast<unsigned>(lanes)),
                     .threads = threads},
            .blocks = per_expert * experts_};
  }

  QuantShape shape_;
  int experts_;
  int value_bytes_;
  Target target_;
  int compute_units_;
};

}  // namespace cohort::detail
