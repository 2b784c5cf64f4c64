#pragma once

#include "cohort/pipeline/item_queue.hpp"
#include "cohort/pipeline/work_items.hpp"
#include "cohort/tile/stage.hpp"

namespace cohort::detail {

/// A Problem that gathers an operand may find at run time that the copy engine can do it. Then
/// a_boxes<rows>() and b_boxes<rows>() give what takes the place of its loaders.
template <class Problem>
concept MayBeMapped = requires(typename Problem::Params params) { Problem::is_mapped(params); };

/// sm_90's pipeline: one warpgroup loads and the others multiply. They meet only at each slot's two
/// barriers, so the loads run on into the next item while this one is stored.
///
/// Twins go through their slots together, and take turns to load the operand that they share.
template <Config config, class Problem>
class Specialised {
  using Blocks = Stage<config, Problem>;
  using LoaderA = typename Blocks::LoaderA;
  using LoaderB = typename Blocks::LoaderB;
  using Sums = typename Blocks::Sums;
  using Items = WorkItems<config, Problem>;
  using Params = typename Problem::Params;

  template <class Side>
  static constexpr int boxed_bytes = Side::arrival == Arrival::bytes ? Side::Tile::bytes : 0;
  static constexpr int box_bytes = boxed_bytes<LoaderA> + boxed_bytes<LoaderB>;
  static constexpr bool only_boxes = box_bytes == Blocks::bytes;
  static constexpr bool may_be_mapped = config.loader == Loader::box && MayBeMapped<Problem>;
  template <Arrival arrival>
  static constexpr int arrives_by =
      LoaderA::arrival == arrival || LoaderB::arrival == arrival ? 1 : 0;
  static constexpr int loading_waves = loading_threads / 32;
  static constexpr int multiplying_waves = multiplying_threads(config) / 32;
  static_assert(config.stages >= 2, "sm_90 needs at least two stages");

  static constexpr int barriers_end =
      Blocks::ring_bytes + (2 * config.stages * SharedBarrier::bytes);
  /// Lean 8-bit kernels have no registers for it, and two blocks on a unit no shared memory.
  static constexpr bool has_scout = only_boxes && IsPublished<Problem> &&
                                    config.blocks_per_unit == 1 &&
                                    (Sums::is_asynchronous || !has_few_registers(config));
  using Queue = std::conditional_t<has_scout, ItemQueue<Items, barriers_end>, NoItemQueue<Items>>;

 public:
  static constexpr int threads = loading_threads + multiplying_threads(config);
  static constexpr int shared_bytes = barriers_end + Queue::bytes;

  /// Touches no global memory.
  COHORT_DEVICE static void prepare(const Params& params) {
    if (thread_index() < config.stages) {
      constexpr int by_threads = arrives_by<Arrival::registers> + arrives_by<Arrival::copies>;
      const Slot slot{thread_index()};
      slot.full().initialize(
          is_boxed(params) ? 2 : arrives_by<Arrival::bytes> + (by_threads * loading_threads));
      slot.empty().initialize(multiplying_waves * cluster_blocks());
      fence_async_proxy();
    }
    Queue::prepare(2 + multiplying_waves);
    if constexpr (may_be_mapped) Problem::prefetch_maps(params);
    if (cluster_blocks() > 1) cluster_barrier();
    block_barrier();
  }

  /// `destination(items)` says where an item's sums go, and `store(that, sums, wave)` writes them.
  template <class Destination, class Store>
  COHORT_DEVICE static void run(const Params& params, Items items, const Destination& destination,
                                const Store& store) {
    constexpr bool shifts_registers = has_few_registers(config);
    constexpr int box_registers = Sums::is_asynchronous ? 56 : 40;
    constexpr int loading_registers = only_boxes ? box_registers : 104;
    const int wave = wave_index();
    if (wave < loading_waves) {
      if constexpr (shifts_registers) release_registers<loading_registers>();
      if (is_boxed(params)) {
        // One thread needs longer to start both operands' copies than a small tile's step takes.
        if (wave == 0) load_boxes<true>(items);
        if (wave == 1) load_boxes<false>(items);
        if (wave == 2) Queue::scout(items);
      } else if constexpr (!only_boxes) {
        load_by_threads(items);
      }
    } else {
      if constexpr (shifts_registers) claim_registers<((3 * 168) - loading_registers) / 2>();
      multiply(params, items, wave - loading_waves, destination, store);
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

  COHORT_DEVICE static bool is_boxed([[maybe_unused]] const Params& params) {
    if constexpr (may_be_mapped) {
      return Problem::is_mapped(params);
    } else {
      return only_boxes;
    }
  }

  template <bool is_a>
  COHORT_DEVICE static auto boxes_of(const Problem& problem) {
    if constexpr (may_be_mapped && is_a) {
      return problem.template a_boxes<config.tile_m>();
    } else if constexpr (may_be_mapped) {
      return problem.template b_boxes<config.tile_n>();
    } else if constexpr (is_a) {
      return LoaderA::of(problem.a());
    } else {
      return LoaderB::of(problem.b());
    }
  }

  template <bool is_a>
  COHORT_DEVICE static void load_boxes([[maybe_unused]] Items& items) {
    if constexpr (only_boxes || may_be_mapped) {
      Slot slot;
      for (Queue queue; queue.take(items);) {
        if (items.steps() != 0 && is_elected()) load_item<is_a>(items, slot);
        wave_barrier();
      }
      // The block must outlive its twin's arrivals.
      if (cluster_blocks() == 1 || !is_elected()) return;
      COHORT_NO_UNROLL
      for (int i = 0; i < config.stages; ++i, slot.advance()) slot.empty().wait(slot.parity ^ 1);
    }
  }

  template <bool is_a>
  COHORT_DEVICE static void load_item(const Items& items, Slot& slot) {
    const auto boxes = boxes_of<is_a>(items.problem());
    bool shares_a = false;
    if constexpr (requires { items.problem().twins_share_a(); }) {
      shares_a = items.problem().twins_share_a();
    }
    const bool is_shared = cluster_blocks() > 1 && shares_a == is_a;
    COHORT_NO_UNROLL
    for (int step = 0; step < items.steps(); ++step, slot.advance()) {
      slot.empty().wait(slot.parity ^ 1);
      slot.full().arrive_expecting(is_a ? LoaderA::Tile::bytes : LoaderB::Tile::bytes);
      if (is_shared && ((step ^ block_index()) & 1) != 0) continue;
      boxes.issue(items.step(step) * (is_a ? Blocks::a_step : Blocks::b_step),
                  is_a ? Blocks::a_offset(slot.index) : Blocks::b_offset(slot.index),
                  {slot.full(), is_shared});
    }
  }

  template <class Side>
  COHORT_DEVICE static void issue(Side& side, int k, int offset, Slot slot) {
    if constexpr (Side::arrival == Arrival::bytes) {
      side.issue(k, offset, {slot.full()});
    } else {
      side.issue(k, offset);
    }
  }

  template <class Side>
  COHORT_DEVICE static void commit(const Side& side, int offset) {
    if constexpr (Side::arrival == Arrival::registers) side.commit(offset);
  }

  COHORT_DEVICE static void load_by_threads(Items& items) {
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

  COHORT_DEVICE static void release(Slot slot) {
    if constexpr (only_boxes || may_be_mapped) {
      if (lane_index() < cluster_blocks()) slot.empty().arrive_in(lane_index());
    } else {
      if (lane_index() == 0) slot.empty().arrive();
    }
  }

  /// Takes an item's steps, and returns the last one's slot.
  template <class Step>
  COHORT_DEVICE static Slot take_steps(const Params& params, int steps, Slot& slot,
                                       const Step& take) {
    Slot previous;
    COHORT_NO_UNROLL
    for (int step = 0; step < steps; ++step, slot.advance()) {
      slot.full().wait(slot.parity);
      // The loading threads cannot fence copies that land after they have moved on.
      if (arrives_by<Arrival::copies> != 0 && !is_boxed(params)) fence_async_proxy();
      take(Blocks::a_offset(slot.index), Blocks::b_offset(slot.index));
      if constexpr (!Sums::is_asynchronous) {
        wave_barrier();
        release(slot);
      } else if (step != 0) {
        release(previous);
      }
      previous = slot;
    }
    return previous;
  }

  COHORT_DEVICE static Slot multiply_item(const Params& params, int steps, Slot& slot, Sums& sums) {
    if constexpr (may_be_mapped && requires { Problem::has_transposed_b(params); }) {
      if (Problem::has_transposed_b(params)) {
        return take_steps(params, steps, slot,
                          [&](int a, int b) { sums.template step<Major::mn>(a, b); });
      }
    }
    return take_steps(params, steps, slot, [&](int a, int b) { sums.step(a, b); });
  }

  template <class Destination, class Store>
  COHORT_DEVICE static void multiply(const Params& params, Items& items, int wave,
                                     const Destination& destination, const Store& store) {
    Sums sums(wave);
    Slot slot;
    for (Queue queue; queue.take(items);) {
      // A warpgroup below the last row works too: blocks that get out of step share less in the L2.
      sums.begin(items);
      const Slot last = multiply_item(params, items.steps(), slot, sums);
      const auto finished = destination(items);
      sums.end(items);
      if (Sums::is_asynchronous && items.steps() != 0) release(last);
      store(finished, sums, wave);
    }
  }
};

}  // namespace cohort::detail
