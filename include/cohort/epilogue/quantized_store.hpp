#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/scales.hpp"
#include "cohort/epilogue/quantize.hpp"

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
  static constexpr bool stores_itself = true;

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
  template <class Sums>
  COHORT_DEVICE void store(const Sums& sums) const {
    static_assert(Sums::runs * Sums::run * Sums::row_lanes == sections * section_columns);
    QuantRule rule = result->rule;
    rule.format = CodeFormatOf<Code>::value;
    rule.is_e8m0 = std::is_same_v<Scale, e8m0>;
    const float bound = load_amax_bound(rule);
    COHORT_UNROLL
    for (int i = 0; i < Sums::rows; ++i) store_row(rule, bound, sums, i);
  }

 private:
  /// A section is the smallest group; larger groups join two or four.
  static constexpr int section_columns = 32;
  static constexpr int sections = 4;

  template <class Sums>
  COHORT_DEVICE void store_row(const QuantRule& rule, float bound, const Sums& sums, int i) const {
    constexpr int count = section_columns / Sums::row_lanes;
    const int live_columns = in_each_lane(columns);
    Packed<T, count> values[sections];
    std::uint32_t amax[sections];
    COHORT_UNROLL
    for (int section = 0; section < sections; ++section) {
      COHORT_UNROLL
      for (int v = 0; v < count; v += 2) {
        const int j = ((section * count) + v) / Sums::run;
        const auto value = [&](int e) {
          return sums.column(j) + e < live_columns ? sums.sum(i, j, e) : 0.0F;
        };
        values[section].set_pair(v, value(v % Sums::run), value((v % Sums::run) + 1));
      }
      amax[section] = largest_magnitude(rule, values[section]);
      COHORT_UNROLL
      for (int other = 1; other < Sums::row_lanes; other *= 2) {
        const int theirs =
            shuffle(bit_cast<int>(amax[section]), lane_index() ^ (other * Sums::row_lane_step));
        amax[section] = greater(amax[section], bit_cast<std::uint32_t>(theirs));
      }
    }
    const int joins = static_cast<int>(result->map.grouping());
    COHORT_UNROLL
    for (int level = 0; level < 2; ++level) {
      COHORT_UNROLL
      for (int section = 0; section < sections; ++section) {
        if (level < joins) amax[section] = greater(amax[section], amax[section ^ (1 << level)]);
      }
    }
    if (sums.row(i) >= rows) return;
    COHORT_UNROLL
    for (int section = 0; section < sections; ++section) {
      const int first_run = section * count / Sums::run;
      if (sums.column(first_run) >= columns) continue;
      const GroupScale scale = group_scale(rule, amax[section], bound);
      write_codes(sums, i, first_run, encode(rule, scale, values[section]));
      if (sums.column(first_run) % (section_columns << joins) != 0) continue;
      const int group = (first_column / section_columns + section) >> joins;
      store_scale(rule, scales, result->map.offset(first_row + sums.row(i), group), scale.bits);
    }
  }

  template <class Sums, int words>
  COHORT_DEVICE void write_codes(const Sums& sums, int i, int first_run,
                                 const Words<words>& all) const {
    using Run = Vector<std::uint8_t, Sums::run>;
    const auto runs = bit_cast<Vector<Run, sizeof all / Sums::run>>(all);
    COHORT_UNROLL
    for (int j = 0; j < static_cast<int>(sizeof all) / Sums::run; ++j) {
      const int column = sums.column(first_run + j);
      if (column >= columns) continue;
      std::uint8_t* first = codes + (sums.row(i) * stride) + column;
      if (vectors) {
        global_store(reinterpret_cast<Run*>(first), runs[j]);
      } else {
        auto rest = static_cast<std::uint64_t>(bit_cast<typename Bits<Sums::run>::Type>(runs[j]));
        COHORT_NO_UNROLL
        for (int e = 0; e < lesser(Sums::run, columns - column); ++e, rest >>= 8U) {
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

}  // namespace cohort::detail
