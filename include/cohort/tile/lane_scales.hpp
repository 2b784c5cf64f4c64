// A Problem with scales has `scaling`, and a_scales() and b_scales(). Each gives
//   row(i)     where the scales of the tile's row i start, or -1 if it has none
//   steps()    a ScaleSteps
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/device.hpp"
#include "cohort/core/operands.hpp"

namespace cohort::detail {

template <class Problem>
concept HasScales = requires { Problem::scaling; };

template <class Problem>
inline constexpr Scaling scaling_of = Scaling::after_sum;
template <HasScales Problem>
inline constexpr Scaling scaling_of<Problem> = Problem::scaling;

/// Reads what scales a row in one K step as a word: a float, or four e8m0 bytes.
template <class Scale>
struct ScaleSteps;

template <>
struct ScaleSteps<float> {
  const float* data;  ///< Null for ones.
  int stride;

  COHORT_DEVICE static ScaleSteps of(const float* data, const ScaleMap& map, int live_rows) {
    return {data, map.cols() > 1 ? static_cast<int>(map.offset(0, 1, live_rows)) : 0};
  }

  COHORT_DEVICE std::uint32_t word(int row, int step) const {
    float scale = 1;
    if (row >= 0) scale = global_load(data + (row + (step * stride)));
    return bit_cast<std::uint32_t>(scale);
  }

  COHORT_DEVICE static float value(std::uint32_t word, int /*block*/) {
    return bit_cast<float>(word);
  }
};

template <>
struct ScaleSteps<e8m0> {
  const std::uint8_t* data;
  int byte_stride;
  /// Steps come in pairs, because ScaleLayout::mx_shuffled interleaves two.
  int odd_stride;
  int pair_stride;
  int columns;
  bool whole_words;

  COHORT_DEVICE static ScaleSteps of(const e8m0* data, const ScaleMap& map, int live_rows) {
    const auto to = [&](int column) { return static_cast<int>(map.offset(0, column, live_rows)); };
    const bool by_rows =
        map.layout() == ScaleLayout::row_major || map.layout() == ScaleLayout::mx_n32k4;
    return {reinterpret_cast<const std::uint8_t*>(data),          to(1), to(4), to(8), map.cols(),
            by_rows && map.cols() % 4 == 0 && is_aligned(data, 4)};
  }

  /// Blocks past the end of K get 1: their values are zeros, which a stray NaN would spoil.
  COHORT_DEVICE std::uint32_t word(int row, int step) const {
    constexpr std::uint32_t one = 127;
    if (row < 0) return one * 0x01010101U;
    const std::uint8_t* first = data + (row + (step / 2 * pair_stride) + (step % 2 * odd_stride));
    if (whole_words) return global_load(reinterpret_cast<const std::uint32_t*>(first));
    const int last = lesser(columns - (4 * step), 4) - 1;
    std::uint32_t word = 0;
    COHORT_UNROLL
    for (int block = 0; block < 4; ++block) {
      const std::uint32_t byte = global_load(first + (lesser(block, last) * byte_stride));
      word |= (block <= last ? byte : one) << (8 * block);
    }
    return word;
  }

  COHORT_DEVICE static float value(std::uint32_t word, int block) {
    return static_cast<float>(e8m0{static_cast<std::uint8_t>(word >> (8 * block))});
  }
};

/// The scale words of `count` rows that a lane is in charge of, fetched a step ahead.
template <class Scale, int count>
class LaneScales {
 public:
  /// `row_of(i)` is the tile's row for the lane's word i.
  template <class Scales, class RowOf>
  COHORT_DEVICE void begin(const Scales& scales, int first_step, const RowOf& row_of) {
    steps_ = scales.steps();
    COHORT_UNROLL
    for (int i = 0; i < count; ++i) rows_[i] = scales.row(row_of(i));
    fetch(first_step);
  }

  COHORT_DEVICE void fetch(int step) {
    COHORT_UNROLL
    for (int i = 0; i < count; ++i) words_[i] = steps_.word(rows_[i], step);
  }

  /// A copy of the words, which the next fetch leaves alone.
  struct Fetched {
    std::uint32_t words[count];

    COHORT_DEVICE float value(int i, int block = 0) const {
      return ScaleSteps<Scale>::value(words[i], block);
    }
  };

  COHORT_DEVICE Fetched fetched() const {
    Fetched copy;
    COHORT_UNROLL
    for (int i = 0; i < count; ++i) copy.words[i] = words_[i];
    return copy;
  }

 private:
  ScaleSteps<Scale> steps_{};
  int rows_[count]{};
  std::uint32_t words_[count]{};
};

template <Scaling scaling>
using ScaleFor = std::conditional_t<scaling == Scaling::mx, e8m0, float>;

/// Both operands' scales along the steps of a work item.
template <Scaling scaling, int a_count, int b_count>
struct StepScales {
  LaneScales<ScaleFor<scaling>, a_count> a;
  LaneScales<ScaleFor<scaling>, b_count> b;
  int step = 0;
  int last_step = 0;

  template <class Items, class RowOfA, class RowOfB>
  COHORT_DEVICE void begin(const Items& items, const RowOfA& a_row, const RowOfB& b_row) {
    step = scaling == Scaling::after_sum ? 0 : items.step(0);
    last_step = items.step(items.steps() - 1);
    a.begin(items.problem().a_scales(), step, a_row);
    b.begin(items.problem().b_scales(), step, b_row);
  }

  COHORT_DEVICE void fetch_next() {
    step = lesser(step + 1, last_step);
    a.fetch(step);
    b.fetch(step);
  }
};

}  // namespace cohort::detail
