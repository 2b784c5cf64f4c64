#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cohort/epilogue/store.hpp"
#include "cohort/epilogue/store_values.hpp"

namespace cohort::detail {

/// sm_90's store. A lane holds only pairs of columns, so each warp turns its 16-row bands into
/// whole lines through shared memory of its own. No warp waits for another.
template <class Output>
class StagedStore {
  using T = typename Output::Element;
  /// A functor must see the accumulators before they are rounded.
  using Staged = std::conditional_t<Output::is_plain, T, float>;
  static constexpr int staged_bytes = sizeof(Staged);
  static constexpr int band_rows = 16;
  static constexpr int width = 64;
  static constexpr int count = chunk_elements<T>;
  /// The padding spreads the rows over the banks.
  static constexpr int pitch = (width * staged_bytes) + chunk_bytes;

 public:
  /// Without the last row's padding, two blocks of four 24 KiB stages just fit on an SM.
  static constexpr int wave_bytes = (band_rows * pitch) - chunk_bytes;

  template <class Accumulators>
  COHORT_DEVICE static void store(const Output& output, const Accumulators& acc,
                                  const StorePlace& place) {
    const int offset = place.shared_offset;
    COHORT_UNROLL
    for (int band = 0; band < Accumulators::rows / 2; ++band) {
      const int top = acc.band_row(band);
      if (top >= output.rows) continue;
      // With a functor the row loop is not unrolled and cannot index registers, so rows are
      // recomputed there, not kept.
      [[maybe_unused]] const auto row = [&](int i) {
        return output.row(min(top + line_of(i), output.rows - 1));
      };
      using Rows = std::conditional_t<Output::is_plain, Kept<decltype(row(0))>, decltype(row)>;
      const Rows rows(row);
      COHORT_UNROLL
      for (int first = 0; first < Accumulators::vector_count * 8; first += width) {
        const int left = acc.first_column() + first;
        if (left >= output.columns) continue;
        stage(acc, band, first, offset);
        wave_barrier();
        const int right = first + width <= Accumulators::vector_count * 8
                              ? output.columns
                              : min(output.columns, left + (width / 2));
        if (output.vectors) {
          write_vectors(output, rows, top, left, right, offset);
        } else {
          // Scaled and gated tiles need their registers for other things.
          constexpr bool is_plain_sum = requires { requires Accumulators::is_asynchronous; };
          write_elements<is_plain_sum>(output, top, left, right, offset);
        }
        wave_barrier();
      }
    }
  }

 private:
  /// Eight lanes write 128 bytes of a row at a time, so each lane meets this many rows.
  static constexpr int lane_rows = band_rows / 4;

  COHORT_DEVICE static int line_of(int i) { return (4 * i) + (lane_index() / 8); }

  template <class Row>
  struct Kept {
    Row rows[lane_rows];

    template <class Find>
    COHORT_DEVICE explicit Kept(const Find& find) : rows{find(0), find(1), find(2), find(3)} {}
    COHORT_DEVICE const Row& operator()(int i) const { return rows[i]; }
  };

  template <class Accumulators>
  COHORT_DEVICE static void stage(const Accumulators& acc, int band, int first, int offset) {
    const auto pair = [&](int half, int j) {
      const int i = (2 * band) + half;
      return narrow_pair<Staged>(acc.get(i, (first / 8) + j, 0), acc.get(i, (first / 8) + j, 1));
    };
    const int lane = lane_index();
    const int vectors = min(width / 8, Accumulators::vector_count - (first / 8));
    if constexpr (staged_bytes == 2) {
      const int corner = offset + (lane % band_rows * pitch) + (lane / band_rows * chunk_bytes);
      COHORT_UNROLL
      for (int j = 0; j < width / 8; j += 2) {
        if (j >= vectors) break;
        std::uint32_t pairs[4];
        COHORT_UNROLL
        for (int m = 0; m < 4; ++m) pairs[m] = bit_cast<std::uint32_t>(pair(m % 2, j + (m / 2)));
        shared_store_matrices(corner + (j * chunk_bytes), pairs);
      }
    } else {
      const int corner = offset + (lane / 4 * pitch) + (lane % 4 * 2 * staged_bytes);
      COHORT_UNROLL
      for (int m = 0; m < width / 4; ++m) {
        if (m / 2 >= vectors) break;
        shared_store(corner + (m % 2 * 8 * pitch) + (m / 2 * 8 * staged_bytes), pair(m % 2, m / 2));
      }
    }
  }

  /// An output with `vectors` may leave rows out.
  template <class Row>
  COHORT_DEVICE static bool has_row(const Output& output, int i, const Row& row) {
    if constexpr (requires { output.has_row(row); }) {
      return i < output.rows && output.has_row(row);
    } else {
      return i < output.rows;
    }
  }

  /// No other warp hides this one's latencies, so there is no branch, and the loads come first.
  template <class Row>
  COHORT_DEVICE static void write_vectors(const Output& output, const Kept<Row>& rows, int top,
                                          int left, int right, int offset) {
    COHORT_UNROLL
    for (int first = 0; first < width; first += 8 * count) {
      const int j = first + (lane_index() % 8 * count);
      Chunk chunks[lane_rows];
      COHORT_UNROLL
      for (int i = 0; i < lane_rows; ++i)
        chunks[i] = shared_load<Chunk>(offset + (line_of(i) * pitch) + (j * staged_bytes));
      const int column = min(left + j, output.columns - count);
      COHORT_UNROLL
      for (int i = 0; i < lane_rows; ++i) {
        store_chunk(output.at(rows(i), column), chunks[i],
                    left + j < right && has_row(output, top + line_of(i), rows(i)));
      }
    }
  }

  template <class Find>
  COHORT_DEVICE static void write_vectors(const Output& output, const Find& find, int top, int left,
                                          int right, int offset) {
    COHORT_NO_UNROLL
    for (int i = 0; i < lane_rows; ++i) {
      const auto row = find(i);
      COHORT_UNROLL
      for (int first = 0; first < width; first += 8 * count) {
        const int j = first + (lane_index() % 8 * count);
        if (left + j >= right || !has_row(output, top + line_of(i), row)) continue;
        const int at = offset + (line_of(i) * pitch) + (j * staged_bytes);
        Vector<Chunk, count / 4> values;
        COHORT_UNROLL
        for (int c = 0; c < count / 4; ++c) values[c] = shared_load<Chunk>(at + (c * chunk_bytes));
        store_vector(output, row, left + j, bit_cast<Vector<float, count>>(values));
      }
    }
  }

  /// Several at once, and without a branch: lanes past an edge write the last element again.
  COHORT_DEVICE static void copy_elements(const Output& output, int top, int left, int right,
                                          int offset) {
    constexpr int in_flight = 8;
    constexpr int across = width / 32;
    const int lines = min(band_rows, output.rows - top);
    COHORT_NO_UNROLL
    for (int first = 0; first < lines; first += in_flight / across) {
      const auto line = [&](int i) { return min(first + (i / across), lines - 1); };
      const auto j = [&](int i) { return min((i % across * 32) + lane_index(), right - left - 1); };
      T values[in_flight];
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i)
        values[i] = shared_load<T>(offset + (line(i) * pitch) + (j(i) * staged_bytes));
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i)
        global_store(output.at(top + line(i), left + j(i)), values[i]);
    }
  }

  template <bool has_spare_registers>
  COHORT_DEVICE static void write_elements(const Output& output, int top, int left, int right,
                                           int offset) {
    const auto staged = [&](int line, int j) {
      return widen(shared_load<Staged>(offset + (line * pitch) + (j * staged_bytes)));
    };
    // A lane stays on its row, or on its two columns, so that it finds their addresses only once.
    if (output.rows_adjacent()) {
      const int line = lane_index() % band_rows;
      if (top + line >= output.rows) return;
      const auto row = output.row(top + line);
      COHORT_NO_UNROLL
      for (int j = lane_index() / band_rows; j < min(width, right - left); j += 2)
        store_one(output, row, left + j, staged(line, j));
    } else if constexpr (has_spare_registers && Output::is_plain &&
                         std::derived_from<Output, MatrixOutput<T>>) {
      copy_elements(output, top, left, right, offset);
    } else {
      COHORT_NO_UNROLL
      for (int line = 0; line < min(band_rows, output.rows - top); ++line) {
        const auto row = output.row(top + line);
        COHORT_UNROLL
        for (int first = 0; first < width; first += 32) {
          const int j = first + lane_index();
          if (left + j < right) store_one(output, row, left + j, staged(line, j));
        }
      }
    }
  }
};

}  // namespace cohort::detail
