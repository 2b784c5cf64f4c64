#pragma once

#include "cohort/pipeline/work_items.hpp"
#include "cohort/tile/stage.hpp"

namespace cohort::detail {

/// sm_90's pipeline: one warpgroup loads and the others multiply. They meet only at each slot's two
/// barriers, so the loads run on into the next item while this one is stored.
template <Config config, class Problem>
class Specialised {
  using Blocks = Stage<config, typename Problem::A, typename Problem::B>;
  using LoaderA = typename Blocks::LoaderA;
  using LoaderB = typename Blocks::LoaderB;
  using Items = WorkItems<config, Problem>;

  template <class Side>
  static constexpr int boxed_bytes = Side::arrival == Arrival::bytes ? Side::Tile::bytes : 0;
  static constexpr int box_bytes = boxed_bytes<LoaderA> + boxed_bytes<LoaderB>;
  static constexpr bool only_boxes = box_bytes == Blocks::bytes;
  static constexpr bool through_registers = LoaderA::arrival == Arrival::registers;
  static constexpr int loading_waves = loading_threads / 32;
  static constexpr int multiplying_waves = multiplying_threads(config) / 32;
  static_assert(config.stages >= 2, "sm_90 needs at least two stages");

 public:
  static constexpr int threads = loading_threads + multiplying_threads(config);
  static constexpr int shared_bytes =
      Blocks::ring_bytes + (2 * config.stages * SharedBarrier::bytes);

  /// `destination(items)` says where an item's sums go, and `store(that, sums, wave)` writes them.
  template <class Destination, class Store>
  COHORT_DEVICE static void run(Items items, const Destination& destination, const Store& store) {
    if (thread_index() < config.stages) {
      const Slot slot{thread_index()};
      slot.full().initialize((box_bytes != 0 ? 1 : 0) + (only_boxes ? 0 : loading_threads));
      slot.empty().initialize(multiplying_waves);
      fence_async_proxy();
    }
    block_barrier();

    // Three warpgroups start with 168 registers a thread, too few beside 128 sums.
    constexpr bool shifts_registers =
        threads == 384 && config.blocks_per_unit == 1 && config.tile_m * config.tile_n > 128 * 128;
    const int wave = wave_index();
    if (wave < loading_waves) {
      if constexpr (shifts_registers) release_registers<only_boxes ? 56 : 104>();
      if (wave == 0 || !only_boxes) load(items);
    } else {
      if constexpr (shifts_registers) claim_registers<only_boxes ? 224 : 200>();
      multiply(items, wave - loading_waves, destination, store);
    }
  }

 private:
  struct Slot {
    int index = 0;
    int parity = 0;

    COHORT_DEVICE SharedBarrier full() const {
      return SharedBarrier(Blocks::ring_bytes + (index * SharedBarrier::bytes));
    }
    COHORT_DEVICE SharedBarrier empty() const { return Slot{index + config.stages}.full(); }
    COHORT_DEVICE void advance() {
      if (++index == config.stages) *this = {0, parity ^ 1};
    }
  };

  template <class Side>
  COHORT_DEVICE static void issue(Side& side, int k, int offset, Slot slot) {
    if constexpr (Side::arrival == Arrival::bytes) {
      side.issue(k, offset, slot.full());
    } else {
      side.issue(k, offset);
    }
  }

  COHORT_DEVICE static void load(Items& items) {
    LoaderA a(thread_index());
    LoaderB b(thread_index());
    Slot slot;
    while (items.advance()) {
      if (items.steps() == 0) continue;
      a.begin(items.problem().a());
      b.begin(items.problem().b());
      COHORT_NO_UNROLL
      for (int step = 0; step < items.steps(); ++step, slot.advance()) {
        slot.empty().wait(slot.parity ^ 1);
        // Idle lanes must not fall a whole phase behind, or they would wait for the wrong one.
        if constexpr (only_boxes) wave_barrier();
        if (box_bytes != 0 && thread_index() == 0) slot.full().arrive_expecting(box_bytes);
        issue(b, items.depth(step), Blocks::b_offset(slot.index), slot);
        issue(a, items.depth(step), Blocks::a_offset(slot.index), slot);
        if constexpr (through_registers) {
          b.commit(Blocks::b_offset(slot.index));
          a.commit(Blocks::a_offset(slot.index));
          fence_async_proxy();
          slot.full().arrive();
        } else if constexpr (!only_boxes) {
          slot.full().arrive_after_copies();
        }
      }
    }
    if constexpr (!only_boxes && !through_registers) await_chunk_copies();
  }

  template <class Destination, class Store>
  COHORT_DEVICE static void multiply(Items& items, int wave, const Destination& destination,
                                     const Store& store) {
    typename Blocks::Sums sums(wave);
    const auto release = [](Slot slot) {
      if constexpr (!Blocks::Sums::is_asynchronous) wave_barrier();
      if (lane_index() == 0) slot.empty().arrive();
    };
    Slot slot;
    while (items.advance()) {
      sums.clear();
      Slot previous;
      COHORT_NO_UNROLL
      for (int step = 0; step < items.steps(); ++step, slot.advance()) {
        slot.full().wait(slot.parity);
        // The loading threads cannot fence copies that land after they have moved on.
        if constexpr (!only_boxes && !through_registers) fence_async_proxy();
        sums.step(Blocks::a_offset(slot.index), Blocks::b_offset(slot.index));
        sums.template await<1>();
        if (step != 0) release(previous);
        previous = slot;
      }
      const auto finished = destination(items);
      sums.template await<0>();
      if (items.steps() != 0) release(previous);
      store(finished, sums, wave);
    }
  }
};

}  // namespace cohort::detail
