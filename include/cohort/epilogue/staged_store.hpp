#pragma once

#include <type_traits>

#include "cohort/epilogue/store_run.hpp"

namespace cohort::detail {

/// sm_90's store. A lane holds only pairs of columns, so each warp turns its 16-row bands into
/// whole lines through shared memory of its own. No warp waits for another.
template <class Output>
class StagedStore {
  using T = typename Output::Element;
  /// A functor must see the sums before they are rounded.
  using Staged = std::conditional_t<Output::is_plain, T, float>;
  static constexpr int staged_bytes = sizeof(Staged);
  static constexpr int band_rows = 16;
  static constexpr int width = 64;
  /// The padding spreads the rows over the banks.
  static constexpr int pitch = (width * staged_bytes) + chunk_bytes;

 public:
  static constexpr int wave_bytes = band_rows * pitch;

  template <class Sums>
  COHORT_DEVICE static void store(const Output& output, const Sums& sums, int offset) {
    COHORT_UNROLL
    for (int band = 0; band < Sums::rows / 2; ++band) {
      const int top = sums.band_row(band);
      COHORT_UNROLL
      for (int first = 0; first < Sums::runs * 8; first += width) {
        const int left = sums.first_column() + first;
        if (top >= output.rows || left >= output.columns) continue;
        stage(sums, band, first, offset);
        wave_barrier();
        if (output.vectors) {
          write_vectors(output, top, left, offset);
        } else {
          write_elements(output, top, left, offset);
        }
        wave_barrier();
      }
    }
  }

 private:
  template <class Sums>
  COHORT_DEVICE static void stage(const Sums& sums, int band, int first, int offset) {
    const int corner = offset + (lane_index() / 4 * pitch) + (lane_index() % 4 * 2 * staged_bytes);
    COHORT_UNROLL
    for (int j = 0; j < width / 8; ++j) {
      COHORT_UNROLL
      for (int half = 0; half < 2; ++half) {
        const int i = (2 * band) + half;
        const int run = (first / 8) + j;
        shared_store(corner + (half * 8 * pitch) + (j * 8 * staged_bytes),
                     narrow_pair<Staged>(sums.sum(i, run, 0), sums.sum(i, run, 1)));
      }
    }
  }

  /// Eight lanes write 128 bytes of a row at a time.
  COHORT_DEVICE static void write_row(const Output& output, int top, int left, int offset, int i) {
    constexpr int count = chunk_elements<T>;
    const int line = (4 * i) + (lane_index() / 8);
    if (top + line >= output.rows) return;
    const auto row = output.row(top + line);
    COHORT_UNROLL
    for (int first = 0; first < width; first += 8 * count) {
      const int j = first + (lane_index() % 8 * count);
      if (left + j >= output.columns) continue;
      const int at = offset + (line * pitch) + (j * staged_bytes);
      if constexpr (Output::is_plain) {
        global_store(reinterpret_cast<Chunk*>(output.at(row, left + j)), shared_load<Chunk>(at));
      } else {
        Vector<Chunk, count / 4> values;
        COHORT_UNROLL
        for (int c = 0; c < count / 4; ++c) values[c] = shared_load<Chunk>(at + (c * chunk_bytes));
        store_run(output, row, left + j, bit_cast<Vector<float, count>>(values));
      }
    }
  }

  COHORT_DEVICE static void write_vectors(const Output& output, int top, int left, int offset) {
    if constexpr (Output::is_plain) {
      COHORT_UNROLL
      for (int i = 0; i < band_rows / 4; ++i) write_row(output, top, left, offset, i);
    } else {
      COHORT_NO_UNROLL
      for (int i = 0; i < band_rows / 4; ++i) write_row(output, top, left, offset, i);
    }
  }

  COHORT_DEVICE static void write_elements(const Output& output, int top, int left, int offset) {
    const bool along_rows = output.rows_adjacent();
    COHORT_NO_UNROLL
    for (int index = lane_index(); index < band_rows * width; index += 32) {
      const int line = along_rows ? index % band_rows : index / width;
      const int j = along_rows ? index / band_rows : index % width;
      if (top + line >= output.rows || left + j >= output.columns) continue;
      const auto value = shared_load<Staged>(offset + (line * pitch) + (j * staged_bytes));
      store_one(output, output.row(top + line), left + j, widen(value));
    }
  }
};

}  // namespace cohort::detail
