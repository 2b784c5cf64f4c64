// Codes times their scales. A lane makes one piece of values at a time.
#pragma once

#include <cstdint>

#include "cohort/kernel/quant/work.hpp"

namespace cohort::detail {

template <class Out>
struct DequantizeKernel {
  struct Params {
    const std::uint8_t* q;
    const void* scales;
    Out* y;
    QuantShape shape;
    /// Its groups are segments of dequantize_cols columns.
    QuantGrid grid;
    /// The columns that share a scale.
    FastDivisor scale_cols;
    CodeFormat format;
    bool is_e8m0;
  };
  static constexpr int threads = quant_threads;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& p) {
    constexpr int lanes = dequantize_cols / piece_cols;
    constexpr unsigned subgroups = threads / lanes;
    const ExpertWork work(p.shape, p.grid);
    const auto live_segments =
        static_cast<unsigned>(work.live_rows * p.grid.groups_per_row.divisor());
    for (unsigned index = (work.first_tile * subgroups) + (thread_index() / lanes);
         index < live_segments; index += work.tile_step * subgroups) {
      const auto [row, run] = p.grid.groups_per_row.split(static_cast<int>(index));
      const int col = (run * dequantize_cols) + (thread_index() % lanes * piece_cols);
      if (col < p.shape.cols) dequantize_piece(p, work, row, col);
    }
  }

 private:
  static constexpr int piece_cols = Piece<Out>::size;
  static constexpr int code_words = piece_cols / 4;
  using Codes = Words<code_words>;

  COHORT_DEVICE static void dequantize_piece(const Params& p, const ExpertWork& work, int row,
                                             int col) {
    const int count = min(p.shape.cols - col, int{piece_cols});
    const bool is_whole = p.shape.is_aligned && count == piece_cols;
    const std::int64_t stacked = work.stacked(p.shape, row);
    const std::uint8_t* q = p.q + (stacked * p.shape.code_stride) + code_bytes(p.format, col);
    Codes codes{};
    if (!is_whole) {
      codes = load_units<code_words>(q, code_bytes(p.format, count));
    } else if (p.format == CodeFormat::e2m1) {
      const auto half = load_words<code_words / 2>(q);
      COHORT_UNROLL
      for (int i = 0; i < code_words / 2; ++i) codes[i] = half[i];
    } else {
      codes = load_words<code_words>(q);
    }

    const Piece<Out> values = decode(p.format, codes, load_scale(p, work, row, col));
    Out* const y = p.y + (stacked * p.shape.value_stride) + col;
    if (is_whole) {
      store_words(y, values.words);
    } else {
      store_units(y, values.words, count);
    }
  }

  COHORT_DEVICE static float load_scale(const Params& p, const ExpertWork& work, int row, int col) {
    const int scale_row = p.shape.scales.grouping() == Grouping::per_block ? row / block_rows : row;
    const std::int64_t offset = work.scale_offset(p.shape, scale_row, p.scale_cols.divide(col));
    if (!p.is_e8m0) return global_load(static_cast<const float*>(p.scales) + offset);
    return static_cast<float>(global_load(static_cast<const e8m0*>(p.scales) + offset));
  }

  template <CodeFormat format>
  COHORT_DEVICE static float element(const Codes& codes, int i) {
    const std::uint32_t byte = (codes[i / 4] >> (i % 4 * 8)) & 0xffU;
    if constexpr (format == CodeFormat::e2m1) {
      return decode_e2m1(codes[i / 8] >> (i % 8 * 4));
    } else if constexpr (format == CodeFormat::int8) {
      return static_cast<float>(static_cast<std::int8_t>(byte));
    } else {
      return decode_fp8<format>(byte);
    }
  }

  template <CodeFormat format>
  COHORT_DEVICE static Piece<Out> decode(const Codes& codes, float scale) {
    Piece<Out> values;
    COHORT_UNROLL
    for (int i = 0; i < piece_cols; i += 2) {
      values.set_pair(i, element<format>(codes, i) * scale, element<format>(codes, i + 1) * scale);
    }
    return values;
  }

  COHORT_DEVICE static Piece<Out> decode(CodeFormat format, const Codes& codes, float scale) {
    using enum CodeFormat;
    if (format == e4m3) return decode<e4m3>(codes, scale);
    if (format == e4m3_fnuz) return decode<e4m3_fnuz>(codes, scale);
    if (format == e5m2) return decode<e5m2>(codes, scale);
    if (format == e5m2_fnuz) return decode<e5m2_fnuz>(codes, scale);
    return format == int8 ? decode<int8>(codes, scale) : decode<e2m1>(codes, scale);
  }
};

}  // namespace cohort::detail
