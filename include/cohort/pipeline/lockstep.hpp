#pragma once

#include "cohort/pipeline/work_items.hpp"
#include "cohort/tile/stage.hpp"

namespace cohort::detail {

/// AMD's pipeline: every wave loads and multiplies, with one barrier a step.
template <Config config, class Problem>
class Lockstep {
  using Blocks = Stage<config, Problem>;
  using LoaderA = typename Blocks::LoaderA;
  using LoaderB = typename Blocks::LoaderB;
  static constexpr bool through_registers = LoaderB::arrival == Arrival::registers;
  /// Steps that are loading while one is multiplied.
  static constexpr int ahead = through_registers ? 1 : config.stages - 1;
  static_assert(config.stages > 1 || LoaderA::arrival == Arrival::registers,
                "loads that go straight to shared memory need at least two stages");

 public:
  static constexpr int threads = multiplying_threads(config);
  static constexpr int shared_bytes = Blocks::ring_bytes;

  /// `destination(items)` says where an item's sums go, and `store(that, sums, wave)` writes them.
  template <class Destination, class Store>
  COHORT_DEVICE static void run(WorkItems<config, Problem> items, const Destination& destination,
                                const Store& store) {
    if (!items.advance()) return;
    Lockstep pipeline;
    typename Blocks::Sums sums;
    pipeline.start(items);
    for (bool more = true; more;) {
      sums.begin(items);
      int step = 0;
      COHORT_NO_UNROLL
      for (; step + ahead < items.steps(); ++step) {
        pipeline.template arrive<ahead - 1>();
        pipeline.issue(items.step(step + ahead));
        pipeline.multiply(sums);
      }
      COHORT_NO_UNROLL
      for (; step < items.steps(); ++step) {
        pipeline.template arrive<0>();
        pipeline.multiply(sums);
      }
      sums.end(items);
      // The next item loads while this one is stored.
      const auto finished = destination(items);
      more = items.advance();
      if (more) pipeline.start(items);
      sums.prepare_store();
      store(finished, sums, wave_index());
    }
  }

 private:
  COHORT_DEVICE Lockstep() : a_(thread_index()), b_(thread_index()) {}

  COHORT_DEVICE static int next(int slot) { return slot + 1 == config.stages ? 0 : slot + 1; }

  COHORT_DEVICE void start(const WorkItems<config, Problem>& items) {
    if (items.steps() == 0) return;
    a_.begin(items.problem().a());
    b_.begin(items.problem().b());
    COHORT_NO_UNROLL
    for (int step = 0; step < lesser(ahead, items.steps()); ++step) issue(items.step(step));
  }

  COHORT_DEVICE void issue(int step) {
    a_.issue(step * Blocks::a_step, Blocks::a_offset(write_slot_));
    b_.issue(step * Blocks::b_step, Blocks::b_offset(write_slot_));
    write_slot_ = next(write_slot_);
  }

  /// Makes the oldest step readable, and the slot before it free, while `pending` steps stay in
  /// flight.
  template <int pending>
  COHORT_DEVICE void arrive() {
    if constexpr (!through_registers) {
      LoaderA::template await<pending*(LoaderA::copies + LoaderB::copies)>();
    } else if constexpr (LoaderA::arrival == Arrival::copies) {
      LoaderA::template await<0>();
    } else {
      if constexpr (config.stages == 1) block_barrier();
      a_.commit(Blocks::a_offset(read_slot_));
    }
    if constexpr (through_registers) b_.commit(Blocks::b_offset(read_slot_));
    block_barrier();
  }

  COHORT_DEVICE void multiply(typename Blocks::Sums& sums) {
    sums.step({a_, Blocks::a_offset(read_slot_)}, {b_, Blocks::b_offset(read_slot_)});
    read_slot_ = next(read_slot_);
  }

  LoaderA a_;
  LoaderB b_;
  int write_slot_ = 0;
  int read_slot_ = 0;
};

}  // namespace cohort::detail
