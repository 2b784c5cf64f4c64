#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/tile/load/chunk_cursors.hpp"
#include "cohort/tile/load/loader.hpp"

namespace cohort::detail {

/// Takes any view, one element at a time. Its tile is always K-major, so one kernel serves all
/// layouts.
template <Target target, class View, int rows, int threads>
class ElementLoader {
  using T = typename View::Element;
  static constexpr int line_chunks = step_bytes / chunk_bytes;
  static constexpr int pass_rows = threads / line_chunks;
  static constexpr int passes = rows / pass_rows;
  static constexpr int vector_width = chunk_elements<T>;
  static_assert(rows % pass_rows == 0,
                "each side of the tile must be a multiple of an eighth of the loading threads");

 public:
  using Tile = SharedTile<target, T, Major::k, rows>;
  static constexpr Arrival arrival = Arrival::registers;

  COHORT_DEVICE explicit ElementLoader(int thread) : thread_(thread) {}

  COHORT_DEVICE void begin(const View& view) {
    view_ = view;
    // Neighbouring lanes read neighbouring addresses.
    const bool along_rows = view.rows_adjacent();
    first_row_ = along_rows ? thread_ % pass_rows : thread_ / line_chunks;
    first_depth_ = (along_rows ? thread_ / pass_rows : thread_ % line_chunks) * vector_width;
    COHORT_UNROLL
    for (int i = 0; i < passes; ++i) rows_[i] = view.row(first_row_ + (i * pass_rows));
  }

  COHORT_DEVICE void issue(int k, int /*offset*/) {
    const T* origin = view_.origin(k);
    // Keeping every element's offset from step to step would take too many registers.
    const int first_depth = opaque(first_depth_);
    COHORT_UNROLL
    for (int j = 0; j < vector_width; ++j) {
      const auto depth = view_.depth(k, first_depth + j);
      COHORT_UNROLL
      for (int i = 0; i < passes; ++i) {
        const Location at = view_.locate(rows_[i], depth);
        std::uint32_t bits = 0;
        if (at.exists) bits = bit_cast<Word<T>>(global_load(origin + at.offset));
        held_[i][j] = bits;
      }
    }
  }

  COHORT_DEVICE void commit(int offset) const {
    COHORT_UNROLL
    for (int i = 0; i < passes; ++i) {
      Chunk chunk;
      COHORT_UNROLL
      for (int j = 0; j < 4; ++j) {
        if constexpr (sizeof(T) == 2) {
          chunk[j] = held_[i][2 * j] | (held_[i][(2 * j) + 1] << 16U);
        } else {
          chunk[j] = held_[i][j];
        }
      }
      shared_store(offset + Tile::offset(first_row_ + (i * pass_rows), first_depth_), chunk);
    }
  }

 private:
  int thread_;
  int first_row_ = 0;
  int first_depth_ = 0;
  View view_{};
  RowOf<View> rows_[passes]{};
  // A register each: packing them early would wait for every load in turn.
  std::uint32_t held_[passes][vector_width]{};
};

}  // namespace cohort::detail
