// What the quantization kernels share: their parameters, a block's part of the problem, and the
// padding of the scales.
#pragma once

#include <cstdint>

#include "cohort/core/quant_shape.hpp"
#include "cohort/epilogue/quantize.hpp"

namespace cohort::detail {

template <class T>
using Piece = Packed<T, piece_bytes / sizeof(T)>;

template <class In>
struct QuantizeParams {
  const In* x;
  std::uint8_t* q;
  void* scales;
  QuantShape shape;
  QuantGrid grid;
  QuantRule rule;
  /// A row of x is `cols` gates followed by `cols` values to multiply by their SiLU.
  bool is_gated;
  bool has_padding;
  /// The experts from this one on are followed by `padding_rows` rows of scales.
  int first_padded_expert;
  int padding_rows;
};

/// A block's expert, and its place among that expert's blocks.
struct ExpertWork {
  int expert;
  int live_rows;
  /// Unsigned, since the step after the last tile may pass 2^31.
  unsigned first_tile;
  unsigned tile_step;

  COHORT_DEVICE ExpertWork(const QuantShape& shape, const QuantGrid& grid) {
    const auto [quotient, remainder] = grid.blocks_per_expert.split(block_index());
    expert = quotient;
    first_tile = static_cast<unsigned>(remainder);
    tile_step = static_cast<unsigned>(grid.blocks_per_expert.divisor());
    live_rows = shape.rows;
    if (shape.live_counts != nullptr) {
      grid_dependency_wait();
      const std::int64_t count = max(global_load(shape.live_counts + expert), 0);
      live_rows = static_cast<int>(min<std::int64_t>(count * shape.live_factor, shape.rows));
    }
  }

  /// A row of the expert's matrix, as a row of the whole stack.
  [[nodiscard]] COHORT_DEVICE std::int64_t stacked(const QuantShape& shape, int row) const {
    return (std::int64_t{expert} * shape.rows) + row;
  }

  [[nodiscard]] COHORT_DEVICE std::int64_t scale_offset(const QuantShape& shape, int row,
                                                        int col) const {
    const ScaleMap& map = shape.scales;
    const ScaleMap::Origin origin = map.origin(expert);
    return origin.start + map.offset(origin.row + row, col, scale_rows(map.grouping(), live_rows));
  }
};

/// Writes 1 to the scales that belong to no group, since a GEMM reads whole tiles of them.
template <class In>
COHORT_DEVICE void pad_scales(const QuantizeParams<In>& p, const ExpertWork& work) {
  if (!p.has_padding) [[likely]]
    return;
  const ScaleMap& map = p.shape.scales;
  const auto pad = [&](int row, int col) {
    store_scale(p.rule, p.scales, work.scale_offset(p.shape, row, col),
                bit_cast<std::uint32_t>(1.0F));
  };
  // Padding is at most 7 columns wide and 255 rows deep, so each line of it gets 8 or 256 lanes.
  const std::int64_t first = (std::int64_t{work.first_tile} * p.grid.threads) + thread_index();
  const std::int64_t step = std::int64_t{work.tile_step} * p.grid.threads;
  if (map.cols() != map.padded_cols()) {
    COHORT_NO_UNROLL
    for (std::int64_t i = first; i >> 3 < map.rows(); i += step) {
      const int col = map.cols() + static_cast<int>(i & 7);
      if (col < map.padded_cols()) pad(static_cast<int>(i >> 3), col);
    }
  }
  if (p.padding_rows != 0 && work.expert >= p.first_padded_expert) {
    COHORT_NO_UNROLL
    for (std::int64_t i = first; i >> 8 < map.padded_cols(); i += step) {
      const auto row = static_cast<int>(i & 255);
      if (row < p.padding_rows) pad(map.rows() + row, static_cast<int>(i >> 8));
    }
  }
}

/// Stores all the codes of a piece whose row is aligned.
template <int count>
COHORT_DEVICE void store_codes(CodeFormat format, std::uint8_t* row, int col,
                               const Words<count>& codes) {
  if (format == CodeFormat::e2m1) {
    store_words(row + (col >> 1), slice<count / 2>(codes, 0));
  } else {
    store_words(row + col, codes);
  }
}

}  // namespace cohort::detail
