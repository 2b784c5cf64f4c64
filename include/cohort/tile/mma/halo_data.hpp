#pragma once

#include <cstdint>

#include "cohort/core/with_constant.hpp"
#include "cohort/tile/mma/slide.hpp"

namespace cohort::detail {

/// Block-diagonal weights, by atom of channels, step, tap and lane.
struct PackedWeights {
  const void* data;
  int taps;
};

/// A wave's products for forward and backward-data. It keeps its weights in registers if they fit.
/// All phases of a strided result come from one patch.
template <Target on, class T, HaloSlots slots>
class HaloDataMma {
  using Atom = WaveAtom<on, T>;
  using Weights = typename Atom::Columns;
  using Accumulators = typename Atom::Accumulators[row_tile_height];

 public:
  COHORT_DEVICE void load_weights(const HaloConv& conv, const PackedWeights& packed,
                                  const ChannelBlock<on>& block, int first_step) {
    const std::int64_t step =
        (std::int64_t{block.first_channel / atom_columns(on)} * conv.step_count) + first_step;
    const Weights* next = static_cast<const Weights*>(packed.data) +
                          (step * packed.taps * wave_size(on)) + lane_index();
    COHORT_UNROLL
    for (int i = 0; i < slots.steps; ++i) {
      if (first_step + i >= conv.step_count) break;
      COHORT_UNROLL
      for (int piece = 0; piece < Atom::pieces; ++piece) {
        const int place =
            HaloStep::field(conv.steps[first_step + i].places, Atom::chunk_of(lane_index(), piece));
        places_[i][piece] = block.source_offset + (place * chunk_bytes);
      }
      COHORT_UNROLL
      for (int tap = 0; tap < slots.taps; ++tap) {
        if (tap >= packed.taps) continue;
        weights_[i][tap] = global_load(next + (((i * packed.taps) + tap) * wave_size(on)));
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

  /// Calls store(phase, pixel_group, accumulators) for each part of the tile whose patch lies at
  /// `source`. Returns whether some source value under them was Inf or NaN.
  template <class Store>
  COHORT_DEVICE bool multiply(const HaloConv& conv, const PackedWeights& packed,
                              const ChannelBlock<on>& block, int source, const Store& store) {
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
          if (conv.step_count > slots.steps) load_weights(conv, packed, block, sequence.first_step);
          with_constant<1, slots.taps>(sequence.taps, [&](auto taps) {
            multiply_steps<decltype(taps)::value>(sequence.slots, row_tile,
                                                  conv.source_places.row_pitch, acc);
          });
        } while (sequence.ended_phase < 0);
        suspicion = probe(acc, suspicion);
        store(conv.phases[sequence.ended_phase], pixel_group, acc);
      } while (index < conv.sequence_count);
    }
    return any_lane(!is_finite(suspicion));
  }

 private:
  template <int taps>
  COHORT_DEVICE void multiply_steps(unsigned used_slots, int row_tile, int pitch,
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

  /// Not finite if a source value behind these accumulators is not. Such a value reaches all
  /// channels of the atom, so one channel is enough to test.
  COHORT_DEVICE static float probe(const Accumulators& acc, float so_far) {
    constexpr int count = Atom::lane_rows * row_tile_height;
    const auto get = [&](int n) {
      return acc[n % row_tile_height][n / row_tile_height * Atom::vector_width];
    };
    COHORT_UNROLL
    for (int n = 0; n < count; n += 2) so_far += get(n) * get(min(n + 1, count - 1));
    return so_far;
  }

  int places_[slots.steps][Atom::pieces]{};
  Weights weights_[slots.steps][slots.taps]{};
};

}  // namespace cohort::detail
