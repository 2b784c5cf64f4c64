// Which kernel a quantization gets, and on what grid. Plain C++.
#pragma once

#include <bit>
#include <cstdint>

#include "cohort/core/quant_shape.hpp"
#include "cohort/core/target.hpp"

namespace cohort::detail {

enum class QuantKernel : std::uint8_t {
  regions,  ///< Takes everything.
  narrow,   ///< Groups in registers, with any recipe and with gating.
  wide,     ///< Groups in registers, compiled for the formats.
  staged    ///< Groups staged in LDS by gfx1250's tensor data mover.
};

constexpr GroupConfig group_config(Target target, QuantKernel kernel) {
  const bool is_wide = kernel == QuantKernel::wide;
  if (target == Target::gfx1250) {
    return {.threads = is_wide ? 256 : 64, .pieces = 2, .may_go_by_columns = true};
  }
  if (target == Target::sm_90) return {.threads = 128, .pieces = is_wide ? 2 : 1};
  return {.threads = 256, .pieces = 1};
}

struct QuantPlan {
  QuantKernel kernel;
  QuantGrid grid;
  int blocks;
};

/// For a problem that is not empty.
class QuantPlanner {
 public:
  QuantPlanner(const QuantShape& shape, int experts, int value_bytes, Target target,
               int compute_units)
      : shape_(shape),
        experts_(experts),
        piece_cols_(piece_bytes / value_bytes),
        target_(target),
        compute_units_(compute_units) {}

  /// A plain problem neither gates nor divides.
  [[nodiscard]] QuantPlan quantize(bool is_plain) const {
    const bool fits_registers = shape_.scales.grouping() <= Grouping::per_128 &&
                                shape_.is_aligned && shape_.cols % piece_cols_ == 0;
    if (!fits_registers) return regions();
    if (target_ == Target::gfx1250) return for_gfx1250(is_plain);
    return groups(is_plain ? QuantKernel::wide : QuantKernel::narrow, false);
  }

  [[nodiscard]] QuantPlan dequantize() const {
    const int lanes = dequantize_cols / piece_cols_;
    const int runs = ceil_div(shape_.cols, dequantize_cols);
    return plan(QuantKernel::regions, runs, lanes,
                ceil_div(shape_.rows * runs, quant_threads / lanes), false);
  }

 private:
  /// AITER's measurements on gfx1250. Each threshold counts the blocks of the kernel it selects.
  [[nodiscard]] QuantPlan for_gfx1250(bool is_plain) const {
    const ScaleLayout layout = shape_.scales.layout();
    const bool by_columns =
        layout == ScaleLayout::transposed || layout == ScaleLayout::padded_columns;
    const std::int64_t simds = std::int64_t{4} * compute_units_;
    // A staged tile is a box of 16-bit values in one column of groups, so it needs that many rows.
    const bool can_stage = by_columns && is_plain && piece_cols_ == 16 &&
                           shape_.rows >= tile_groups(QuantKernel::staged);
    if (can_stage && all_tiles(QuantKernel::staged) >= 8 * simds) {
      return groups(QuantKernel::staged, true);
    }
    const bool is_wide = is_plain && all_tiles(QuantKernel::wide) * (by_columns ? 4 : 1) >= simds;
    return groups(is_wide ? QuantKernel::wide : QuantKernel::narrow, by_columns);
  }

  [[nodiscard]] int group_width() const {
    return group_cols(shape_.scales.grouping(), shape_.cols);
  }

  [[nodiscard]] int team_lanes(QuantKernel kernel) const {
    return group_width() / (piece_cols_ * group_config(target_, kernel).pieces);
  }

  [[nodiscard]] int tile_groups(QuantKernel kernel) const {
    const int teams = group_config(target_, kernel).threads / team_lanes(kernel);
    return kernel == QuantKernel::staged ? staged_boxes * teams : teams;
  }

  /// Of one expert.
  [[nodiscard]] int tiles(QuantKernel kernel) const {
    const int per_tile = tile_groups(kernel);
    const int across = shape_.scales.cols();
    if (kernel == QuantKernel::staged) return ceil_div(shape_.rows, per_tile) * across;
    return ceil_div(shape_.rows * across, per_tile);
  }

  [[nodiscard]] std::int64_t all_tiles(QuantKernel kernel) const {
    return std::int64_t{tiles(kernel)} * experts_;
  }

  [[nodiscard]] QuantPlan groups(QuantKernel kernel, bool by_columns) const {
    return plan(kernel, shape_.scales.cols(), team_lanes(kernel), tiles(kernel), by_columns);
  }

  [[nodiscard]] QuantPlan regions() const {
    const ScaleMap& map = shape_.scales;
    const int batches = lesser(ceil_div(group_width(), region_batch * piece_cols_), quant_threads);
    const int lanes = map.grouping() == Grouping::per_block
                          ? quant_threads
                          : static_cast<int>(std::bit_ceil(static_cast<unsigned>(batches)));
    return plan(QuantKernel::regions, map.cols(), lanes,
                ceil_div(map.rows() * map.cols(), quant_threads / lanes), false);
  }

  [[nodiscard]] QuantPlan plan(QuantKernel kernel, int groups_per_row, int lanes, int tiles,
                               bool by_columns) const {
    // Keeps a kernel's 32-bit group index from wrapping, and a grid within what HIP launches.
    constexpr int max_blocks = 1 << 22;
    int per_expert = lesser(tiles, max_blocks / experts_);
    if (shape_.live_counts != nullptr) {
      // Even a block that finds nothing to do takes time to start. So launch only what fills the
      // device a few times, yet enough for one busy expert to reach every compute unit.
      const int per_unit = kernel == QuantKernel::staged ? 64 : 16;
      per_expert = lesser(per_expert, compute_units_ * ceil_div(per_unit, experts_));
    }
    return {.kernel = kernel,
            .grid = {.blocks_per_expert = FastDivisor(per_expert),
                     .groups_per_row = FastDivisor(groups_per_row),
                     .team_shift = std::countr_zero(static_cast<unsigned>(lanes)),
                     .by_columns = by_columns,
                     .early_blocks = 8 * compute_units_},
            .blocks = per_expert * experts_};
  }

  QuantShape shape_;
  int experts_;
  int piece_cols_;
  Target target_;
  int compute_units_;
};

}  // namespace cohort::detail
