#pragma once

#include "cohort/pipeline/work_items.hpp"
#include "cohort/tile/stage.hpp"

namespace cohort::detail {

/// sm_90's pipeline: one warpgroup loads and the others multiply. They meet only at each slot's two
/// barriers, so the loads run on into the next item while this one is stored.
template <Config config, class Problem>
class Specialised {
  using Blocks = Stage<config, Problem>;
  using LoaderA = typename Blocks::LoaderA;
  using LoaderB = typename Blocks::LoaderB;
  using Items = WorkItems<config, Problem>;

  template <class Side>
  static constexpr int boxed_bytes = Side::arrival == Arrival::bytes ? Side::Tile::bytes : 0;
  static constexpr int box_bytes = boxed_bytes<LoaderA> + boxed_bytes<LoaderB>;
  static constexpr bool only_boxes = box_bytes == Blocks::bytes;
  template <Arrival arrival>
  static constexpr int arrives_by =
      LoaderA::arrival == arrival || LoaderB::arrival == arrival ? 1 : 0;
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
      slot.full().initialize(
          arrives_by<Arrival::bytes> +
          ((arrives_by<Arrival::registers> + arrives_by<Arrival::copies>)*loading_threads));
      slot.empty().initialize(multiplying_waves);
      fence_async_proxy();
    }
    block_barrier();

    constexpr bool shifts_registers = has_few_registers(config);
    constexpr int box_registers = Blocks::Sums::is_asynchronous ? 56 : 40;
    constexpr int loading_registers = only_boxes ? box_registers : 104;
    const int wave = wave_index();
    if (wave < loading_waves) {
      if constexpr (shifts_registers) release_registers<loading_registers>();
      if (wave == 0 || !only_boxes) load(items);
    } else {
      if constexpr (shifts_registers) claim_registers<((3 * 168) - loading_registers) / 2>();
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

  template <class Side>
  COHORT_DEVICE static void commit(const Side& side, int offset) {
    if constexpr (Side::arrival == Arrival::registers) side.commit(offset);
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
        issue(b, items.step(step) * Blocks::b_step, Blocks::b_offset(slot.index), slot);
        issue(a, items.step(step) * Blocks::a_step, Blocks::a_offset(slot.index), slot);
        if constexpr (arrives_by<Arrival::copies>) slot.full().arrive_after_copies();
        if constexpr (arrives_by<Arrival::registers>) {
          commit(b, Blocks::b_offset(slot.index));
          commit(a, Blocks::a_offset(slot.index));
          fence_async_proxy();
          slot.full().arrive();
        }
      }
    }
    if constexpr (arrives_by<Arrival::copies>) await_chunk_copies();
  }

  template <class Destination, class Store>
  COHORT_DEVICE static void multiply(Items& items, int wave, const Destination& destination,
                                     const Store& store) {
    typename Blocks::Sums sums(wave);
    constexpr bool is_asynchronous = Blocks::Sums::is_asynchronous;
    const auto release = [](Slot slot) {
      if constexpr (!is_asynchronous) wave_barrier();
      if (lane_index() == 0) slot.empty().arrive();
    };
    Slot slot;
    while (items.advance()) {
      sums.begin(items);
      Slot previous;
      COHORT_NO_UNROLL
      for (int step = 0; step < items.steps(); ++step, slot.advance()) {
        slot.full().wait(slot.parity);
        // The loading threads cannot fence copies that land after they have moved on.
        if constexpr (arrives_by<Arrival::copies>) fence_async_proxy();
        sums.step(Blocks::a_offset(slot.index), Blocks::b_offset(slot.index));
        if (!is_asynchronous || step != 0) release(is_asynchronous ? previous : slot);
        previous = slot;
      }
      const auto finished = destination(items);
      sums.end(items);
      if (is_asynchronous && items.steps() != 0) release(previous);
      store(finished, sums, wave);
    }
  }
};

}  // namespace cohort::detail
