#pragma once

#include "cohort/pipeline/nvidia/ring_slot.hpp"
#include "cohort/pipeline/nvidia/step_place.hpp"
#include "cohort/pipeline/nvidia/work_queue.hpp"
#include "cohort/tile/load/nvidia/tma_im2col.hpp"
#include "cohort/tile/stage.hpp"
#include "cohort/tile/view/panel_overlap.hpp"

namespace cohort::detail {

/// sm_90's pipeline: one producer warpgroup loads and the consumers multiply. They meet only at
/// each slot's full and empty mbarriers, so the next work item loads while this one is stored.
///
/// Where TMA loads B, and A too or else it is gathered, each producer warp has a role:
///   0: A    1: B    2: the scheduler    3: block scales, and with warp 0 the gathered rows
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
  static constexpr bool may_overlap_b =
      has_tma_views && Traits::may_overlap_b && PanelOverlap::suits(config);
  template <Arrival arrival>
  static constexpr int arrives_by =
      LoaderA::arrival == arrival || LoaderB::arrival == arrival ? 1 : 0;
  static constexpr int producer_waves = producer_threads / 32;
  static constexpr int consumer_waves = mma_threads(config) / 32;
  static_assert(config.stages >= 2, "sm_90 needs at least two stages");

  static constexpr bool has_roles = has_warp_roles<LoaderA, LoaderB>;
  static constexpr bool gathers = has_roles && !only_tma;
  static constexpr bool has_scales = Traits::scaling == Scaling::block;
  /// The threads that use cp.async.
  static constexpr int copying_threads =
      !has_roles ? (arrives_by<Arrival::copies> != 0 || has_scales ? producer_threads : 0)
                 : (gathers      ? 64
                    : has_scales ? 32
                                 : 0);
  static constexpr int scale_bytes = has_scales ? StagedScales<config>::bytes : 0;
  using Slot = RingSlot<Blocks::ring_bytes + (config.stages * scale_bytes), config.stages>;
  using Place = StepPlace<Blocks, Slot, config.stages, has_tma_views && Traits::may_reuse_a>;
  /// Two blocks on an SM have no shared memory for one.
  static constexpr bool has_scheduler_warp =
      has_roles && Traits::published_bytes != 0 && config.blocks_per_unit == 1;
  using Queue =
      std::conditional_t<has_scheduler_warp, WorkQueue<Problem, Slot::barriers_end>, NoWorkQueue>;

 public:
  static constexpr int threads = producer_threads + mma_threads(config);
  static constexpr int shared_bytes = Slot::barriers_end + Queue::bytes;

  /// Touches no global memory, so it may precede the grid-dependency wait.
  COHORT_DEVICE static void prepare(const Params& params) {
    if (thread_index() < config.stages) {
      constexpr int tma_arrivals = only_tma ? 2 : arrives_by<Arrival::bytes>;
      constexpr int arrivals =
          tma_arrivals + copying_threads + (arrives_by<Arrival::registers> * producer_threads);
      const Slot slot{thread_index()};
      slot.full().initialize(has_tma_views && uses_tma(params) ? 2 : arrivals);
      slot.empty().initialize(consumer_waves * cluster_blocks());
      fence_async_proxy();
    }
    Queue::prepare((copying_threads == 0 ? 2 : 3) + consumer_waves);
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
    // Split TF32 holds two parts of each operand and a step's products beside the accumulators.
    constexpr bool shifts_registers =
        has_few_registers(config) ||
        (Traits::splits_tf32 && consumer_waves == 8 && config.loader == Loader::box);
    // A gating epilogue cannot spare what a widening loader would like.
    constexpr bool has_spare = works_ahead<LoaderB> && !Traits::is_gated;
    constexpr int producer_registers =
        has_roles ? 56 : (has_spare ? 120 : (Traits::splits_tf32 ? 72 : 104));
    const int wave = wave_index();
    if (wave < producer_waves) {
      if constexpr (shifts_registers) release_registers<producer_registers>();
      if (has_roles || uses_tma(params)) {
        // A warp for each operand: one thread issuing both takes longer than a small tile's step.
        if (wave == 1) {
          produce_by_tma<false>(params, work);
        } else if (wave == 2) {
          Queue::produce(work);
        } else if (wave == 0 && !gathers) {
          produce_by_tma<true>(params, work);
        } else if constexpr (has_roles && copying_threads != 0) {
          produce_by_copies(work, lane_index() + (gathers && wave != 0 ? 32 : 0));
        }
      } else if constexpr (!has_roles) {
        produce_by_threads(work);
      }
    } else {
      if constexpr (shifts_registers) claim_registers<((3 * 168) - producer_registers) / 2>();
      consume(params, work, wave - producer_waves, epilogue);
    }
  }

 private:
  COHORT_DEVICE static int scales_of(Slot slot) {
    return Blocks::ring_bytes + (slot.index * scale_bytes);
  }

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
  COHORT_DEVICE static void produce_by_tma([[maybe_unused]] const Params& params,
                                           [[maybe_unused]] Scheduler& work) {
    if constexpr (only_tma || has_tma_views || (gathers && !is_a)) {
      Place place = Place::template first<Problem>(params);
      for (Queue queue; queue.take(work);) {
        if (work.steps() != 0 && is_elected()) load_item<is_a>(params, work, place);
        wave_barrier();
      }
      // The block must not exit while its cluster peer may still arrive on its mbarriers.
      if (cluster_blocks() == 1 || !is_elected()) return;
      COHORT_NO_UNROLL
      for (int i = 0; i < config.stages; ++i, place.advance()) place.slot.await_empty();
    }
  }

  COHORT_DEVICE static int b_bytes([[maybe_unused]] const Params& params) {
    if constexpr (may_overlap_b) {
      const PanelOverlap& overlap = Problem::b_overlap(params);
      if (overlap.is_used()) return overlap.lines * step_bytes;
    }
    return LoaderB::Tile::bytes;
  }

  template <bool is_a, class Scheduler>
  COHORT_DEVICE static void load_item(const Params& params, const Scheduler& work, Place& place) {
    const auto loader = tma_loader<is_a>(work.problem());
    bool shares_a = false;
    if constexpr (Traits::may_share_a) shares_a = work.problem().cluster_shares_a();
    const bool is_shared = cluster_blocks() > 1 && shares_a == is_a;
    COHORT_NO_UNROLL
    for (int step = 0; step < work.steps(); ++step, place.advance()) {
      const Slot slot = place.slot;
      int along_k = work.step(step);
      if constexpr (Traits::may_reuse_a && has_tma_views)
        along_k = work.problem().step_for_tma(along_k);
      slot.await_empty();
      if (is_a && place.reuses_a()) {
        slot.full().arrive();
        continue;
      }
      slot.full().arrive_expecting(is_a ? LoaderA::Tile::bytes : b_bytes(params));
      if (is_shared && ((step ^ block_index()) & 1) != 0) continue;
      loader.issue(along_k * (is_a ? Blocks::a_step : Blocks::b_step),
                   is_a ? place.a_offset() : Blocks::b_offset(slot.index),
                   {slot.full(), is_shared});
    }
  }

  /// The role of gathered rows and block scales.
  template <class Scheduler>
  COHORT_DEVICE static void produce_by_copies(Scheduler& work, int thread) {
    LoaderA a(thread);
    ScaleLoader<config, copying_threads> scales(thread);
    Slot slot;
    for (Queue queue; queue.take(work);) {
      if (work.steps() == 0) continue;
      if constexpr (gathers) a.begin(work.problem().a());
      if constexpr (has_scales) scales.begin(work.problem());
      COHORT_NO_UNROLL
      for (int step = 0; step < work.steps(); ++step, slot.advance()) {
        slot.await_empty();
        if constexpr (gathers)
          a.issue(work.step(step) * Blocks::a_step, Blocks::a_offset(slot.index));
        if constexpr (has_scales) scales.issue(work.step(step), scales_of(slot));
        slot.full().arrive_after_copies();
      }
    }
    cp_async_wait_all();
  }

  /// A widening loader works a step ahead, as it would otherwise wait for each step's codes.
  template <class Side>
  static constexpr bool works_ahead = requires(Side side) { side.commit_and_issue(0, 0, true); };

  template <class Side>
  COHORT_DEVICE static void issue(Side& side, int k, int offset, Slot slot) {
    if constexpr (Side::arrival == Arrival::bytes) {
      side.issue(k, offset, {slot.full()});
    } else if constexpr (!works_ahead<Side>) {
      side.issue(k, offset);
    }
  }

  template <class Side>
  COHORT_DEVICE static void commit(Side& side, int offset, int next_k, bool is_more) {
    if constexpr (works_ahead<Side>) {
      side.commit_and_issue(offset, next_k, is_more);
    } else if constexpr (Side::arrival == Arrival::registers) {
      side.commit(offset);
    }
  }

  template <class Scheduler>
  COHORT_DEVICE static void produce_by_threads(Scheduler& work) {
    LoaderA a(thread_index());
    LoaderB b(thread_index());
    ScaleLoader<config, producer_threads> scales(thread_index());
    Slot slot;
    while (work.advance()) {
      if (work.steps() == 0) continue;
      b.begin(work.problem().b());
      if constexpr (works_ahead<LoaderB>) b.issue(work.step(0) * Blocks::b_step, 0);
      a.begin(work.problem().a());
      if constexpr (works_ahead<LoaderA>) a.issue(work.step(0) * Blocks::a_step, 0);
      if constexpr (has_scales) scales.begin(work.problem());
      COHORT_NO_UNROLL
      for (int step = 0; step < work.steps(); ++step, slot.advance()) {
        slot.await_empty();
        if (tma_bytes != 0 && thread_index() == 0) slot.full().arrive_expecting(tma_bytes);
        issue(b, work.step(step) * Blocks::b_step, Blocks::b_offset(slot.index), slot);
        issue(a, work.step(step) * Blocks::a_step, Blocks::a_offset(slot.index), slot);
        if constexpr (has_scales) scales.issue(work.step(step), scales_of(slot));
        if constexpr (copying_threads != 0) slot.full().arrive_after_copies();
        if constexpr (arrives_by<Arrival::registers>) {
          const bool is_more = step + 1 < work.steps();
          commit(b, Blocks::b_offset(slot.index), work.step(step + 1) * Blocks::b_step, is_more);
          commit(a, Blocks::a_offset(slot.index), work.step(step + 1) * Blocks::a_step, is_more);
          fence_async_proxy();
          slot.full().arrive();
        }
      }
    }
    if constexpr (copying_threads != 0) cp_async_wait_all();
  }

  COHORT_DEVICE static void release(Slot slot) {
    if constexpr (has_roles || has_tma_views) {
      if (lane_index() < cluster_blocks()) slot.empty().arrive_in(lane_index());
    } else {
      if (lane_index() == 0) slot.empty().arrive();
    }
  }

  /// Consumes a work item's K steps, and returns the last one's slot.
  template <class Step>
  COHORT_DEVICE static Slot take_steps(const Params& params, int steps, Place& place,
                                       const Step& take) {
    Slot previous;
    COHORT_NO_UNROLL
    for (int step = 0; step < steps; ++step, place.advance()) {
      place.slot.await_full();
      // The producers cannot fence cp.async copies that land after they have moved on.
      if (arrives_by<Arrival::copies> != 0 && sizeof(typename Problem::A::Element) < 4 &&
          !uses_tma(params))
        fence_async_proxy();
      take(place.a_offset(), Blocks::b_offset(place.slot.index));
      if constexpr (Mma::is_asynchronous) {
        if (step != 0) release(previous);
      } else if constexpr (!has_scales) {
        wave_barrier();
        release(place.slot);
      }
      previous = place.slot;
    }
    return previous;
  }

  template <bool has_column_blocks>
  COHORT_DEVICE static Slot multiply_scaled(const Params& params, int steps, Place& place,
                                            Mma& mma) {
    return take_steps(params, steps, place, [&](int a, int b) {
      mma.template step_staged<has_column_blocks>(a, b, scales_of(place.slot), [&] {
        wave_barrier();
        release(place.slot);
      });
    });
  }

  template <class Scheduler>
  COHORT_DEVICE static Slot multiply_item(const Params& params, const Scheduler& work, Place& place,
                                          Mma& mma) {
    if constexpr (has_scales) {
      mma.begin_staged();
      return work.problem().has_column_blocks()
                 ? multiply_scaled<true>(params, work.steps(), place, mma)
                 : multiply_scaled<false>(params, work.steps(), place, mma);
    } else {
      mma.begin(work);
      return multiply_plain(params, work, place, mma);
    }
  }

  template <class Scheduler>
  COHORT_DEVICE static Slot multiply_plain(const Params& params, const Scheduler& work,
                                           Place& place, Mma& mma) {
    const int steps = work.steps();
    if constexpr (may_overlap_b) {
      if (const PanelOverlap& overlap = Problem::b_overlap(params); overlap.is_used()) {
        int step = 0;
        return take_steps(params, steps, place, [&](int a, int b) {
          mma.step(a, b, overlap, work.step(step++) * Blocks::b_step);
        });
      }
    }
    if constexpr (has_tma_views && Traits::may_transpose_b && config.tile_n % panel_channels == 0) {
      if (Problem::has_transposed_b(params)) {
        return take_steps(params, steps, place,
                          [&](int a, int b) { mma.template step<Major::mn>(a, b); });
      }
    }
    return take_steps(params, steps, place, [&](int a, int b) { mma.step(a, b); });
  }

  template <class Scheduler, class Epilogue>
  COHORT_DEVICE static void consume(const Params& params, Scheduler& work, int wave,
                                    const Epilogue& epilogue) {
    Mma mma(wave);
    Place place = Place::template first<Problem>(params);
    // Without a scheduler warp, the next tile is found while this one's last step runs.
    constexpr bool looks_ahead = has_tma_views && !has_scheduler_warp;
    Queue queue;
    for (bool is_more = queue.take(work); is_more;) {
      // A warpgroup past the last row multiplies too: blocks that get out of step share less in L2.
      const Slot last = multiply_item(params, work, place, mma);
      if constexpr (!Mma::is_asynchronous) mma.end(work);
      const auto finished = epilogue.destination(work);
      const bool has_steps = work.steps() != 0;
      if constexpr (looks_ahead) is_more = queue.take(work);
      if constexpr (Mma::is_asynchronous) {
        mma.end(work);
        if (has_steps) release(last);
      }
      epilogue.store(finished, mma, wave);
      if constexpr (!looks_ahead) is_more = queue.take(work);
    }
  }
};

}  // namespace cohort::detail
