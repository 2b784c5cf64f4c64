#pragma once

#include "cohort/arch/nvidia/copy.hpp"
#include "cohort/pipeline/work_items.hpp"

namespace cohort::detail {

/// A Problem whose find() is slow. A whole wave can publish(offset) what it found, in
/// `published_bytes` of shared memory, and others adopt(offset) that in place of find().
template <class Problem>
concept IsPublished = requires { Problem::published_bytes; };

/// On sm_90, a spare wave scouts a block's items and hands them to the waves that work on them.
template <class Items, int offset>
class ItemQueue {
  static constexpr int length = 4;
  static constexpr int entry_bytes = (2 * SharedBarrier::bytes) + Items::published_bytes();

 public:
  static constexpr int bytes = length * entry_bytes;

  COHORT_DEVICE static void prepare(int reading_waves) {
    if (thread_index() >= length) return;
    full(thread_index()).initialize(wave_lanes() + 1);
    empty(thread_index()).initialize(reading_waves);
  }

  COHORT_DEVICE static void scout(Items& items) {
    bool found = true;
    COHORT_NO_UNROLL
    for (int turn = 0; found; ++turn) {
      found = items.advance();
      empty(turn).wait(parity(turn) ^ 1);
      items.publish(entry(turn), found);
      full(turn).arrive_after_copies();
      if (lane_index() == 0) full(turn).arrive();
    }
    await_chunk_copies();
  }

  /// As Items::advance.
  COHORT_DEVICE bool take(Items& items) {
    wave_barrier();
    if (turn_ >= 0 && lane_index() == 0) empty(turn_).arrive();
    ++turn_;
    full(turn_).wait(parity(turn_));
    return items.adopt(entry(turn_));
  }

 private:
  COHORT_DEVICE static int place(int turn) {
    return offset + ((turn & (length - 1)) * entry_bytes);
  }
  COHORT_DEVICE static int parity(int turn) { return (turn & length) / length; }
  COHORT_DEVICE static int entry(int turn) { return place(turn) + (2 * SharedBarrier::bytes); }
  COHORT_DEVICE static SharedBarrier full(int turn) { return SharedBarrier(place(turn)); }
  COHORT_DEVICE static SharedBarrier empty(int turn) {
    return SharedBarrier(place(turn) + SharedBarrier::bytes);
  }

  int turn_ = -1;
};

/// Takes its place where each wave finds the items itself.
template <class Items>
struct NoItemQueue {
  static constexpr int bytes = 0;

  COHORT_DEVICE static void prepare(int /*reading_waves*/) {}
  COHORT_DEVICE static void scout(Items& /*items*/) {}
  COHORT_DEVICE bool take(Items& items) { return items.advance(); }
};

}  // namespace cohort::detail
