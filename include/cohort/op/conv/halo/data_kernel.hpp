#pragma once

#include <cstdint>

#include "cohort/op/conv/halo/data_store.hpp"
#include "cohort/op/conv/halo/layout.hpp"

#if COHORT_NVIDIA
#include "cohort/op/conv/halo/ring.hpp"
#endif

namespace cohort::detail {

/// Forward and backward-data. A block stays on its slab, with the weights in registers if they fit.
/// All phases of a strided result come from one patch.
template <Target on, class T, HaloSlots slots, class Epilogue>
struct HaloData {
  using Atom = WaveAtom<on, T>;
  using Weights = typename Atom::Columns;

  using Params = HaloDataParams<Epilogue>;

  static constexpr Target target = on;
  static constexpr int threads = halo_threads(on, slots, false);
  static constexpr int shared_bytes = 0;
  static constexpr bool awaits_earlier_kernels = true;

  COHORT_DEVICE static void run(const Params& params) {
    const HaloConv& conv = params.conv;
    const auto [first_tile, slab_index] = conv.slabs.split(block_index());
    const int stride = conv.slabs.divide(block_count());
    HaloData block(params, slab_index);
    // The kernel before this one only packs weights, and has itself waited for all others.
#if COHORT_NVIDIA
    HaloRing<false> ring(conv, params.maps, block.slab_, first_tile, stride);
    ring.start();
    await_earlier_kernels();
    if (block.slab_.has_work(conv)) block.load_weights(params, 0);
    ring.for_each_tile(params.maps.tickets + slab_index, [&](int source, int result, int tile) {
      if (block.slab_.has_work(conv)) block.compute(params, source, result, tile);
    });
#else
    const PatchMover source(conv.source, block.slab_.source_byte, block.slab_.threads);
    const auto load = [&](int tile, const auto&... early) {
      if (tile >= conv.tile_count) return;
      const HaloConv& again = reread(conv);
      source.load(again.source, 0, split_index(tile, again.tiles), early...);
    };
    load(first_tile);
    const PatchMover result(conv.result, block.slab_.result_byte, block.slab_.threads);
    await_earlier_kernels();
    if (block.slab_.has_work(conv)) block.load_weights(params, 0);
    for (int tile = first_tile; tile < conv.tile_count; tile += stride) {
      block_barrier();
      EarlyRows<early_rows(slots)> early;
      if (tile + stride < conv.tile_count) {
        const HaloConv& next = reread(conv);
        source.load_early(next.source, split_index(tile + stride, next.tiles), early);
      }
      if (block.slab_.has_work(conv)) {
        const Params& again = reread(params);
        block.compute(again, 0, again.conv.source.bytes, tile);
      }
      block_barrier();
      load(tile + stride, early);
      const HaloConv& again = reread(conv);
      result.store(again.result, again.source.bytes, split_index(tile, again.tiles));
    }
#endif
  }

 private:
  using Store = HaloStore<on, T, Epilogue>;
  using Sums = typename Store::Sums;

  COHORT_DEVICE HaloData(const Params& params, int slab) : slab_(params.conv, slab) {}

  COHORT_DEVICE void load_weights(const Params& params, int first_step) {
    const std::int64_t step =
        (std::int64_t{slab_.first_channel / atom_columns(on)} * params.conv.step_count) +
        first_step;
    const Weights* next = static_cast<const Weights*>(params.weights) +
                          (step * params.taps * wave_size(on)) + lane_index();
    COHORT_UNROLL
    for (int i = 0; i < slots.steps; ++i) {
      if (first_step + i >= params.conv.step_count) break;
      COHORT_UNROLL
      for (int piece = 0; piece < Atom::pieces; ++piece) {
        const int place = HaloStep::field(params.conv.steps[first_step + i].places,
                                          Atom::chunk_of(lane_index(), piece));
        places_[i][piece] = slab_.source_offset + (place * chunk_bytes);
      }
      COHORT_UNROLL
      for (int tap = 0; tap < slots.taps; ++tap) {
        if (tap >= params.taps) continue;
        weights_[i][tap] = global_load(next + (((i * params.taps) + tap) * wave_size(on)));
      }
    }
    // Waits for them here. Otherwise each use would wait for all loads, the next patch's too.
    if constexpr (on != Target::sm_90) {
      COHORT_UNROLL
      for (auto& step : weights_) {
        COHORT_UNROLL
        for (Weights& weights : step) weights = in_each_lane(weights);
      }
    }
  }

  COHORT_DEVICE void compute(const Params& params, int source, int result, int tile) {
    const HaloConv& conv = params.conv;
    float suspicion = 0;
    COHORT_NO_UNROLL
    for (int octet = 0; octet < conv.octet_count; octet += 2) {
      const int strip = source + conv.source_places.top(octet, lane_index() % 16);
      int index = 0;
      COHORT_NO_UNROLL
      do {
        Sums sums{};
        HaloRun run;
        COHORT_NO_UNROLL
        do {
          run = bit_cast<HaloRun>(bit_cast<std::uint32_t>(conv.runs[index++]));
          if (conv.step_count > slots.steps) load_weights(params, run.first_step);
          with_count<slots.taps>(run.taps, [&](auto taps) {
            multiply<decltype(taps)::value>(run.slots, strip, conv.source_places.row_pitch, sums);
          });
        } while (run.ended_phase < 0);
        suspicion = probe(sums, suspicion);
        Store{params, slab_, result, tile}.stage(conv.phases[run.ended_phase], octet, sums);
      } while (index < conv.run_count);
    }
    if (count_lanes(!is_finite(suspicion)) != 0) Store{params, slab_, result, tile}.redo_nans();
  }

  template <int taps>
  COHORT_DEVICE void multiply(unsigned used_slots, int strip, int pitch, Sums& sums) const {
    COHORT_UNROLL
    for (int i = 0; i < slots.steps; ++i) {
      if (((used_slots >> i) & 1U) == 0) continue;
      slide<taps>(
          [&](int row) {
            return Atom::load_rows(
                [&](int piece) { return strip + places_[i][piece] + (row * pitch); });
          },
          [&](int tap, int row, const auto& pixels) {
            Atom::multiply(pixels, weights_[i][tap], sums[row]);
          });
    }
  }

  /// Not finite if a source value under these sums is not: it reaches all channels of the atom.
  COHORT_DEVICE static float probe(const Sums& sums, float so_far) {
    constexpr int count = Atom::lane_rows * strip_rows;
    const auto get = [&](int n) { return sums[n % strip_rows][n / strip_rows * Atom::run]; };
    COHORT_UNROLL
    for (int n = 0; n < count; n += 2) so_far += get(n) * get(lesser(n + 1, count - 1));
    return so_far;
  }

  HaloSlab<on> slab_;
  int places_[slots.steps][Atom::pieces]{};
  Weights weights_[slots.steps][slots.taps]{};
};

}  // namespace cohort::detail
