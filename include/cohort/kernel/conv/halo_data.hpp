#pragma once

#include <cstdint>

#include "cohort/epilogue/patch_store.hpp"
#include "cohort/tile/view/halo.hpp"

#if COHORT_NVIDIA
#include "cohort/pipeline/nvidia/patches.hpp"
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
  static constexpr bool has_own_dependency_wait = true;

  COHORT_DEVICE static void run(const Params& params) {
    const HaloConv& conv = params.conv;
    const auto [first_tile, channel_block_index] = conv.channel_blocks.split(block_index());
    const int stride = conv.channel_blocks.divide(block_count());
    HaloData block(params, channel_block_index);
    // The kernel before this one only packs weights, and has itself waited for all others.
#if COHORT_NVIDIA
    PatchPipeline<false> ring(conv, params.maps, block.channel_block_, first_tile, stride);
    ring.start();
    grid_dependency_wait();
    if (block.channel_block_.has_work(conv)) block.load_weights(params, 0);
    ring.for_each_tile(params.maps.tickets + channel_block_index,
                       [&](int source, int result, int tile) {
                         if (block.channel_block_.has_work(conv))
                           block.compute(params, source, result, tile);
                       });
#else
    const PatchMover source(conv.source, block.channel_block_.source_byte,
                            block.channel_block_.threads);
    const auto load = [&](int tile, const auto&... early) {
      if (tile >= conv.tile_count) return;
      const HaloConv& again = reread(conv);
      source.load(again.source, 0, split_index(tile, again.tiles), early...);
    };
    load(first_tile);
    const PatchMover result(conv.result, block.channel_block_.result_byte,
                            block.channel_block_.threads);
    grid_dependency_wait();
    if (block.channel_block_.has_work(conv)) block.load_weights(params, 0);
    for (int tile = first_tile; tile < conv.tile_count; tile += stride) {
      block_barrier();
      EarlyRows<early_rows(slots)> early;
      if (tile + stride < conv.tile_count) {
        const HaloConv& next = reread(conv);
        source.load_early(next.source, split_index(tile + stride, next.tiles), early);
      }
      if (block.channel_block_.has_work(conv)) {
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
  using Accumulators = typename Store::Accumulators;

  COHORT_DEVICE HaloData(const Params& params, int channel_block)
      : channel_block_(params.conv, channel_block) {}

  COHORT_DEVICE void load_weights(const Params& params, int first_step) {
    const std::int64_t step =
        (std::int64_t{channel_block_.first_channel / atom_columns(on)} * params.conv.step_count) +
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
        places_[i][piece] = channel_block_.source_offset + (place * chunk_bytes);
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
    for (int pixel_group = 0; pixel_group < conv.pixel_group_count; pixel_group += 2) {
      const int row_tile = source + conv.source_places.top(pixel_group, lane_index() % 16);
      int index = 0;
      COHORT_NO_UNROLL
      do {
        Accumulators acc{};
        StepSequence sequence;
        COHORT_NO_UNROLL
        do {
          sequence = bit_cast<StepSequence>(bit_cast<std::uint32_t>(conv.sequences[index++]));
          if (conv.step_count > slots.steps) load_weights(params, sequence.first_step);
          with_count<slots.taps>(sequence.taps, [&](auto taps) {
            multiply<decltype(taps)::value>(sequence.slots, row_tile, conv.source_places.row_pitch,
                                            acc);
          });
        } while (sequence.ended_phase < 0);
        suspicion = probe(acc, suspicion);
        Store{params, channel_block_, result, tile}.stage(conv.phases[sequence.ended_phase],
                                                          pixel_group, acc);
      } while (index < conv.sequence_count);
    }
    if (count_lanes(!is_finite(suspicion)) != 0)
      Store{params, channel_block_, result, tile}.redo_nans();
  }

  template <int taps>
  COHORT_DEVICE void multiply(unsigned used_slots, int row_tile, int pitch,
                              Accumulators& acc) const {
    COHORT_UNROLL
    for (int i = 0; i < slots.steps; ++i) {
      if (((used_slots >> i) & 1U) == 0) continue;
      slide<taps>(
          [&](int row) {
            return Atom::load_rows(
                [&](int piece) { return row_tile + places_[i][piece] + (row * pitch); });
          },
          [&](int tap, int row, const auto& pixels) {
            Atom::multiply(pixels, weights_[i][tap], acc[row]);
          });
    }
  }

  /// Not finite if a source value under these sums is not: it reaches all channels of the atom.
  COHORT_DEVICE static float probe(const Accumulators& acc, float so_far) {
    constexpr int count = Atom::lane_rows * row_tile_height;
    const auto get = [&](int n) {
      return acc[n % row_tile_height][n / row_tile_height * Atom::vector_width];
    };
    COHORT_UNROLL
    for (int n = 0; n < count; n += 2) so_far += get(n) * get(min(n + 1, count - 1));
    return so_far;
  }

  ChannelBlock<on> channel_block_;
  int places_[slots.steps][Atom::pieces]{};
  Weights weights_[slots.steps][slots.taps]{};
};

}  // namespace cohort::detail
