#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/scales.hpp"
#include "cohort/epilogue/quantize.hpp"
#include "cohort/epilogue/store.hpp"

namespace cohort::detail {

/// How a GEMM's result is quantized, and where the scales go.
template <class Code, class Scale>
struct QuantizeResult {
  QuantRule rule;
  Scale* scales;
  ScaleMap map;
};

/// A tile of codes. Its values are rounded to T before they are quantized.
template <class T, class Code, class Scale>
struct QuantizedOutput {
  using Element = T;

  const QuantizeResult<Code, Scale>* result;
  std::uint8_t* codes;
  std::int64_t stride;
  Scale* scales;  ///< Of the tile's matrix, in which its corner is at `first_row`, `first_column`.
  int first_row;
  int first_column;
  int rows;
  int columns;
  bool vectors;

  /// Quantizes a tile of 128 columns straight from the registers of waves that hold whole rows.
  template <class Accumulators>
  COHORT_DEVICE void store(const Accumulators& acc) const {
    static_assert(Accumulators::vector_count * Accumulators::vector_width *
                      Accumulators::row_lanes ==
                  sections * section_columns);
    QuantRule rule = result->rule;
    rule.format = CodeFormatOf<Code>::value;
    rule.is_e8m0 = std::is_same_v<Scale, e8m0>;
    const float bound = load_amax_bound(rule);
    COHORT_UNROLL
    for (int i = 0; i < Accumulators::rows; ++i) store_row(rule, bound, acc, i);
  }

 private:
  /// A section is the smallest group; larger groups join two or four.
  static constexpr int section_columns = 32;
  static constexpr int sections = 4;

  template <class Accumulators>
  COHORT_DEVICE void store_row(const QuantRule& rule, float bound, const Accumulators& acc,
                               int i) const {
    constexpr int count = section_columns / Accumulators::row_lanes;
    const int live_columns = in_each_lane(columns);
    Packed<T, count> values[sections];
    std::uint32_t amax[sections];
    COHORT_UNROLL
    for (int section = 0; section < sections; ++section) {
      COHORT_UNROLL
      for (int v = 0; v < count; v += 2) {
        const int j = ((section * count) + v) / Accumulators::vector_width;
        const auto value = [&](int e) {
          return acc.column(j) + e < live_columns ? acc.get(i, j, e) : 0.0F;
        };
        values[section].set_pair(v, value(v % Accumulators::vector_width),
                                 value((v % Accumulators::vector_width) + 1));
      }
      amax[section] = largest_magnitude(rule, values[section]);
      COHORT_UNROLL
      for (int other = 1; other < Accumulators::row_lanes; other *= 2) {
        const int theirs = shuffle(bit_cast<int>(amax[section]),
                                   lane_index() ^ (other * Accumulators::row_lane_step));
        amax[section] = max(amax[section], bit_cast<std::uint32_t>(theirs));
      }
    }
    const int joins = static_cast<int>(result->map.grouping());
    COHORT_UNROLL
    for (int level = 0; level < 2; ++level) {
      COHORT_UNROLL
      for (int section = 0; section < sections; ++section) {
        if (level < joins) amax[section] = max(amax[section], amax[section ^ (1 << level)]);
      }
    }
    if (acc.row(i) >= rows) return;
    COHORT_UNROLL
    for (int section = 0; section < sections; ++section) {
      const int first_vector = section * count / Accumulators::vector_width;
      if (acc.column(first_vector) >= columns) continue;
      const GroupScale scale = group_scale(rule, amax[section], bound);
      write_codes(acc, i, first_vector, encode(rule, scale, values[section]));
      if (acc.column(first_vector) % (section_columns << joins) != 0) continue;
      const int group = (first_column / section_columns + section) >> joins;
      store_scale(rule, scales, result->map.offset(first_row + acc.row(i), group), scale.bits);
    }
  }

  template <class Accumulators, int words>
  COHORT_DEVICE void write_codes(const Accumulators& acc, int i, int first_vector,
                                 const Words<words>& all) const {
    using Values = Vector<std::uint8_t, Accumulators::vector_width>;
    const auto pieces = bit_cast<Vector<Values, sizeof all / Accumulators::vector_width>>(all);
    COHORT_UNROLL
    for (int j = 0; j < static_cast<int>(sizeof all) / Accumulators::vector_width; ++j) {
      const int column = acc.column(first_vector + j);
      if (column >= columns) continue;
      std::uint8_t* first = codes + (acc.row(i) * stride) + column;
      if (vectors) {
        global_store(reinterpret_cast<Values*>(first), pieces[j]);
      } else {
        auto rest = static_cast<std::uint64_t>(
            bit_cast<typename Bits<Accumulators::vector_width>::Type>(pieces[j]));
        COHORT_NO_UNROLL
        for (int e = 0; e < min(Accumulators::vector_width, columns - column); ++e, rest >>= 8U) {
          global_store(first + e, static_cast<std::uint8_t>(rest));
        }
      }
    }
  }

  template <int bytes>
  struct Bits {
    using Type = std::conditional_t<bytes == 8, std::uint64_t, typename WordOf<bytes>::Type>;
  };
};

template <class Output>
struct QuantizedStore {
  static constexpr int wave_bytes = 0;

  template <class Accumulators>
  COHORT_DEVICE static void store(const Output& output, const Accumulators& acc,
                                  const StorePlace& /*place*/) {
    output.store(acc);
  }
};

}  // namespace cohort::detail
