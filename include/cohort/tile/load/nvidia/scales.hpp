#pragma once

#include <cstdint>

#include "cohort/tile/view/scale_steps.hpp"

namespace cohort::detail {

COHORT_DEVICE std::uint32_t scale_word(const ScaleSteps<float>& steps, int row, int step) {
  float scale = 1;
  if (row >= 0) scale = global_load(steps.data + (row + steps.offset(step)));
  return bit_cast<std::uint32_t>(scale);
}

/// MX blocks past the end of K get a scale of 1: their values are zeros, which a NaN would spoil.
COHORT_DEVICE std::uint32_t scale_word(const ScaleSteps<e8m0>& steps, int row, int step) {
  constexpr std::uint32_t one = 127;
  if (row < 0) return one * 0x01010101U;
  const std::uint8_t* first =
      steps.data + (row + (step / 2 * steps.pair_stride) + (step % 2 * steps.odd_stride));
  if (steps.whole_words) return global_load(reinterpret_cast<const std::uint32_t*>(first));
  const int last = min(steps.columns - (4 * step), 4) - 1;
  std::uint32_t word = 0;
  COHORT_UNROLL
  for (int block = 0; block < 4; ++block) {
    const std::uint32_t byte = global_load(first + (min(block, last) * steps.byte_stride));
    word |= (block <= last ? byte : one) << (8 * block);
  }
  return word;
}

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
    for (int i = 0; i < count; ++i) words_[i] = scale_word(steps_, rows_[i], step);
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

/// Both operands' scales along the steps of a work item.
template <Scaling scaling, int a_count, int b_count>
struct StepScales {
  LaneScales<ScaleFor<scaling>, a_count> a;
  LaneScales<ScaleFor<scaling>, b_count> b;
  int step = 0;
  int last_step = 0;

  template <class Scheduler, class RowOfA, class RowOfB>
  COHORT_DEVICE void begin(const Scheduler& work, const RowOfA& a_row, const RowOfB& b_row) {
    step = scaling == Scaling::after_sum ? 0 : work.step(0);
    last_step = work.step(work.steps() - 1);
    a.begin(work.problem().a_scales(), step, a_row);
    b.begin(work.problem().b_scales(), step, b_row);
  }

  COHORT_DEVICE void fetch_next() {
    step = min(step + 1, last_step);
    a.fetch(step);
    b.fetch(step);
  }
};

}  // namespace cohort::detail
