#pragma once

#include "cohort/arch/nvidia/copy.hpp"
#include "cohort/pipeline/scheduler/persistent.hpp"

namespace cohort::detail {

/// A Problem whose find() is slow. A whole wave can publish(offset) what it found, in
/// `published_bytes` of shared memory, and others adopt(offset) that in place of find().
template <class Problem>
concept IsPublished = requires { Problem::published_bytes; };

/// On sm_90, a spare wave scouts a block's items and hands them to the waves that work on them.
template <class Scheduler, int offset>
class WorkQueue {
  static constexpr int length = 4;
  static constexpr int entry_bytes = (2 * Mbarrier::bytes) + Scheduler::published_bytes();

 public:
  static constexpr int bytes = length * entry_bytes;

  COHORT_DEVICE static void prepare(int reading_waves) {
    if (thread_index() >= length) return;
    full(thread_index()).initialize(wave_lanes() + 1);
    empty(thread_index()).initialize(reading_waves);
  }

  COHORT_DEVICE static void produce(Scheduler& work) {
    bool found = true;
    COHORT_NO_UNROLL
    for (int turn = 0; found; ++turn) {
      found = work.advance();
      empty(turn).wait(parity(turn) ^ 1);
      work.publish(entry(turn), found);
      full(turn).arrive_after_copies();
      if (lane_index() == 0) full(turn).arrive();
    }
    cp_async_wait_all();
  }

  /// As Items::advance.
  COHORT_DEVICE bool take(Scheduler& work) {
    wave_barrier();
    if (turn_ >= 0 && lane_index() == 0) empty(turn_).arrive();
    ++turn_;
    full(turn_).wait(parity(turn_));
    return work.adopt(entry(turn_));
  }

 private:
  COHORT_DEVICE static int place(int turn) {
    return offset + ((turn & (length - 1)) * entry_bytes);
  }
  COHORT_DEVICE static int parity(int turn) { return (turn & length) / length; }
  COHORT_DEVICE static int entry(int turn) { return place(turn) + (2 * Mbarrier::bytes); }
  COHORT_DEVICE static Mbarrier full(int turn) { return Mbarrier(place(turn)); }
  COHORT_DEVICE static Mbarrier empty(int turn) { return Mbarrier(place(turn) + Mbarrier::bytes); }

  int turn_ = -1;
};

/// Takes its place where each wave finds the items itself.
template <class Scheduler>
struct NoWorkQueue {
  static constexpr int bytes = 0;

  COHORT_DEVICE static void prepare(int /*reading_waves*/) {}
  COHORT_DEVICE static void produce(Scheduler& /*work*/) {}
  COHORT_DEVICE bool take(Scheduler& work) { return work.advance(); }
};

}  // namespace cohort::detail
