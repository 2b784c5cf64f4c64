#pragma once

#include "cohort/pipeline/nvidia/work_queue.hpp"
#include "cohort/tile/load/nvidia/tma_im2col.hpp"
#include "cohort/tile/stage.hpp"

namespace cohort::detail {

/// sm_90's pipeline: one producer warpgroup loads and the consumers multiply. They meet only at
/// each slot's full and empty mbarriers, so the next work item loads while this one is stored.
///
/// The two blocks of a cluster go through their slots together, and take turns to multicast the
/// operand that they share.
template <Config config, class Problem>
class WarpSpecializedPipeline {
  using Blocks = NativeStage<config, Problem>;
  using LoaderA = typename Blocks::LoaderA;
  using LoaderB = typename Blocks::LoaderB;
  using Mma = typename Blocks::Mma;
  using Traits = TraitsOf<Problem>;
  using Params = typename Problem::Params;

  template <class Side>
  static constexpr int tma_bytes_of = Side::arrival == Arrival::bytes ? Side::Tile::bytes : 0;
  static constexpr int tma_bytes = tma_bytes_of<LoaderA> + tma_bytes_of<LoaderB>;
  static constexpr bool only_tma = tma_bytes == Blocks::bytes;
  static constexpr bool has_tma_views = config.loader == Loader::box && Traits::has_tma_views;
  template <Arrival arrival>
  static constexpr int arrives_by =
      LoaderA::arrival == arrival || LoaderB::arrival == arrival ? 1 : 0;
  static constexpr int producer_waves = producer_threads / 32;
  static constexpr int consumer_waves = mma_threads(config) / 32;
  static_assert(config.stages >= 2, "sm_90 needs at least two stages");

  static constexpr int barriers_end = Blocks::ring_bytes + (2 * config.stages * Mbarrier::bytes);
  /// Large 8-bit tiles have no registers for one, and two blocks on an SM no shared memory.
  static constexpr bool has_scheduler_warp = only_tma && Traits::published_bytes != 0 &&
                                             config.blocks_per_unit == 1 &&
                                             (Mma::is_asynchronous || !has_few_registers(config));
  using Queue =
      std::conditional_t<has_scheduler_warp, WorkQueue<Problem, barriers_end>, NoWorkQueue>;

 public:
  static constexpr int threads = producer_threads + mma_threads(config);
  static constexpr int shared_bytes = barriers_end + Queue::bytes;

  /// Touches no global memory, so it may precede the grid-dependency wait.
  COHORT_DEVICE static void prepare(const Params& params) {
    if (thread_index() < config.stages) {
      constexpr int by_threads = arrives_by<Arrival::registers> + arrives_by<Arrival::copies>;
      const Slot slot{thread_index()};
      slot.full().initialize(
          uses_tma(params) ? 2 : arrives_by<Arrival::bytes> + (by_threads * producer_threads));
      slot.empty().initialize(consumer_waves * cluster_blocks());
      fence_async_proxy();
    }
    Queue::prepare(2 + consumer_waves);
    if constexpr (has_tma_views) {
      // The first warp is busy with the mbarriers, so later threads prefetch the tensor maps.
      const int index = thread_index() - wave_lanes();
      const TensorMap* map = index < 0 ? nullptr : Problem::tensor_map(params, index);
      if (map != nullptr) prefetch_tensor_map(map);
    }
    if (cluster_blocks() > 1) cluster_barrier();
    block_barrier();
  }

  template <class Scheduler, class Epilogue>
  COHORT_DEVICE static void run(const Params& params, Scheduler work, const Epilogue& epilogue) {
    constexpr bool shifts_registers = has_few_registers(config);
    constexpr int tma_registers = Mma::is_asynchronous ? 56 : 40;
    constexpr int producer_registers = only_tma ? tma_registers : 104;
    const int wave = wave_index();
    if (wave < producer_waves) {
      if constexpr (shifts_registers) release_registers<producer_registers>();
      if (uses_tma(params)) {
        // A warp for each operand: one thread issuing both takes longer than a small tile's step.
        if (wave == 0) produce_by_tma<true>(work);
        if (wave == 1) produce_by_tma<false>(work);
        if (wave == 2) Queue::produce(work);
      } else if constexpr (!only_tma) {
        produce_by_threads(work);
      }
    } else {
      if constexpr (shifts_registers) claim_registers<((3 * 168) - producer_registers) / 2>();
      consume(params, work, wave - producer_waves, epilogue);
    }
  }

 private:
  struct Slot {
    int index = 0;
    int parity = 0;

    COHORT_DEVICE Mbarrier full() const {
      return Mbarrier(Blocks::ring_bytes + (index * Mbarrier::bytes));
    }
    COHORT_DEVICE Mbarrier empty() const { return Slot{index + config.stages}.full(); }
    COHORT_DEVICE void advance() {
      if (++index == config.stages) *this = {0, parity ^ 1};
    }
  };

  COHORT_DEVICE static bool uses_tma([[maybe_unused]] const Params& params) {
    if constexpr (has_tma_views) {
      return Problem::uses_tma(params);
    } else {
      return only_tma;
    }
  }

  template <bool is_a>
  COHORT_DEVICE static auto tma_loader(const Problem& problem) {
    if constexpr (has_tma_views && is_a) {
      return TmaLoader<decltype(problem.a_for_tma()), config.tile_m>::of(problem.a_for_tma());
    } else if constexpr (has_tma_views) {
      return TmaLoader<decltype(problem.b_for_tma()), config.tile_n>::of(problem.b_for_tma());
    } else if constexpr (is_a) {
      return LoaderA::of(problem.a());
    } else {
      return LoaderB::of(problem.b());
    }
  }

  template <bool is_a, class Scheduler>
  COHORT_DEVICE static void produce_by_tma([[maybe_unused]] Scheduler& work) {
    if constexpr (only_tma || has_tma_views) {
      Slot slot;
      for (Queue queue; queue.take(work);) {
        if (work.steps() != 0 && is_elected()) load_item<is_a>(work, slot);
        wave_barrier();
      }
      // The block must not exit while its cluster peer may still arrive on its mbarriers.
      if (cluster_blocks() == 1 || !is_elected()) return;
      COHORT_NO_UNROLL
      for (int i = 0; i < config.stages; ++i, slot.advance()) slot.empty().wait(slot.parity ^ 1);
    }
  }

  template <bool is_a, class Scheduler>
  COHORT_DEVICE static void load_item(const Scheduler& work, Slot& slot) {
    const auto loader = tma_loader<is_a>(work.problem());
    bool shares_a = false;
    if constexpr (Traits::may_share_a) shares_a = work.problem().cluster_shares_a();
    const bool is_shared = cluster_blocks() > 1 && shares_a == is_a;
    COHORT_NO_UNROLL
    for (int step = 0; step < work.steps(); ++step, slot.advance()) {
      slot.empty().wait(slot.parity ^ 1);
      slot.full().arrive_expecting(is_a ? LoaderA::Tile::bytes : LoaderB::Tile::bytes);
      if (is_shared && ((step ^ block_index()) & 1) != 0) continue;
      loader.issue(work.step(step) * (is_a ? Blocks::a_step : Blocks::b_step),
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

  template <class Scheduler>
  COHORT_DEVICE static void produce_by_threads(Scheduler& work) {
    LoaderA a(thread_index());
    LoaderB b(thread_index());
    Slot slot;
    while (work.advance()) {
      if (work.steps() == 0) continue;
      a.begin(work.problem().a());
      b.begin(work.problem().b());
      COHORT_NO_UNROLL
      for (int step = 0; step < work.steps(); ++step, slot.advance()) {
        slot.empty().wait(slot.parity ^ 1);
        if (tma_bytes != 0 && thread_index() == 0) slot.full().arrive_expecting(tma_bytes);
        issue(b, work.step(step) * Blocks::b_step, Blocks::b_offset(slot.index), slot);
        issue(a, work.step(step) * Blocks::a_step, Blocks::a_offset(slot.index), slot);
        if constexpr (arrives_by<Arrival::copies>) slot.full().arrive_after_copies();
        if constexpr (arrives_by<Arrival::registers>) {
          commit(b, Blocks::b_offset(slot.index));
          commit(a, Blocks::a_offset(slot.index));
          fence_async_proxy();
          slot.full().arrive();
        }
      }
    }
    if constexpr (arrives_by<Arrival::copies>) cp_async_wait_all();
  }

  COHORT_DEVICE static void release(Slot slot) {
    if constexpr (only_tma || has_tma_views) {
      if (lane_index() < cluster_blocks()) slot.empty().arrive_in(lane_index());
    } else {
      if (lane_index() == 0) slot.empty().arrive();
    }
  }

  /// Consumes a work item's K steps, and returns the last one's slot.
  template <class Step>
  COHORT_DEVICE static Slot take_steps(const Params& params, int steps, Slot& slot,
                                       const Step& take) {
    Slot previous;
    COHORT_NO_UNROLL
    for (int step = 0; step < steps; ++step, slot.advance()) {
      slot.full().wait(slot.parity);
      // The producers cannot fence cp.async copies that land after they have moved on.
      if (arrives_by<Arrival::copies> != 0 && !uses_tma(params)) fence_async_proxy();
      take(Blocks::a_offset(slot.index), Blocks::b_offset(slot.index));
      if constexpr (!Mma::is_asynchronous) {
        wave_barrier();
        release(slot);
      } else if (step != 0) {
        release(previous);
      }
      previous = slot;
    }
    return previous;
  }

  COHORT_DEVICE static Slot multiply_item(const Params& params, int steps, Slot& slot, Mma& mma) {
    if constexpr (has_tma_views && Traits::may_transpose_b) {
      if (Problem::has_transposed_b(params)) {
        return take_steps(params, steps, slot,
                          [&](int a, int b) { mma.template step<Major::mn>(a, b); });
      }
    }
    return take_steps(params, steps, slot, [&](int a, int b) { mma.step(a, b); });
  }

  template <class Scheduler, class Epilogue>
  COHORT_DEVICE static void consume(const Params& params, Scheduler& work, int wave,
                                    const Epilogue& epilogue) {
    Mma mma(wave);
    Slot slot;
    for (Queue queue; queue.take(work);) {
      // A warpgroup past the last row multiplies too: blocks that get out of step share less in L2.
      mma.begin(work);
      const Slot last = multiply_item(params, work.steps(), slot, mma);
      const auto finished = epilogue.destination(work);
      mma.end(work);
      if (Mma::is_asynchronous && work.steps() != 0) release(last);
      epilogue.store(finished, mma, wave);
    }
  }
};

}  // namespace cohort::detail
