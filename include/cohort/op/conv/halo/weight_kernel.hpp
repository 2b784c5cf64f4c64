#pragma once

#include <cstdint>

#include "cohort/op/conv/halo/layout.hpp"

#if COHORT_NVIDIA
#include "cohort/op/conv/halo/ring.hpp"
#endif

namespace cohort::detail {

struct HaloWeightParams {
  HaloConv conv;
  /// By group, split, result channel, tap and source channel.
  float* partials;
  FastDivisor rounds;  ///< Steps beyond the slots go to further blocks.
  int splits;
  int filter_taps;
  HaloMaps maps;
};

/// Backward-weight. A block stages both images and keeps an atom for each tap across all its tiles.
/// It writes their diagonal blocks once, as one part of a split sum.
template <Target on, class T, HaloSlots slots>
struct HaloWeightGradient {
  using Atom = WaveAtom<on, T>;

  using Params = HaloWeightParams;

  static constexpr Target target = on;
  static constexpr int threads = halo_threads(on, slots, true);
  static constexpr int shared_bytes = 0;
  static constexpr bool awaits_earlier_kernels = true;

  COHORT_DEVICE static void run(const Params& params) {
    const HaloConv& conv = params.conv;
    const auto [rest, slab_index] = conv.slabs.split(block_index());
    const auto [split, round] = params.rounds.split(rest);
    HaloWeightGradient block(conv, slab_index, round * slots.steps);
#if COHORT_NVIDIA
    HaloRing<true> ring(conv, params.maps, block.slab_, split, params.splits);
    await_earlier_kernels();
    ring.start();
    ring.for_each_tile(nullptr, [&](int large, int small, int /*tile*/) {
      if (block.slab_.has_work(conv)) block.accumulate(conv, large, small);
    });
#else
    const PatchMover large(conv.source, block.slab_.source_byte, block.slab_.threads);
    const PatchMover small(conv.result, block.slab_.result_byte, block.slab_.threads);
    const auto load = [&](int tile, const auto& early_large, const auto& early_small) {
      if (tile >= conv.tile_count) return;
      const HaloConv& again = reread(conv);
      const PatchIndex corner = split_index(tile, again.tiles);
      large.load(again.source, 0, corner, early_large);
      small.load(again.result, again.source.bytes, corner, early_small);
    };
    load(split, EarlyRows<0>{}, EarlyRows<0>{});
    for (int tile = split; tile < conv.tile_count; tile += params.splits) {
      block_barrier();
      EarlyRows<early_rows(slots)> early_large;
      EarlyRows<(early_rows(slots) > strip_rows ? strip_rows : 0)> early_small;
      if (tile + params.splits < conv.tile_count) {
        const HaloConv& next = reread(conv);
        const PatchIndex corner = split_index(tile + params.splits, next.tiles);
        large.load_early(next.source, corner, early_large);
        small.load_early(next.result, corner, early_small);
      }
      if (block.slab_.has_work(conv)) {
        const HaloConv& again = reread(conv);
        block.accumulate(again, 0, again.source.bytes);
      }
      block_barrier();
      load(tile + params.splits, early_large, early_small);
    }
#endif
    if (block.slab_.has_work(conv)) block.write(reread(params), split);
  }

 private:
  COHORT_DEVICE HaloWeightGradient(const HaloConv& conv, int slab, int first_step)
      : slab_(conv, slab), first_step_(first_step) {}

  COHORT_DEVICE void accumulate(const HaloConv& conv, int large, int small) {
    const int pitch = conv.source_places.row_pitch;
    const int lane = lane_index();
    COHORT_NO_UNROLL
    for (int octet = 0; octet < conv.octet_count; octet += atom_chunks(on)) {
      typename Atom::Columns gradients[strip_rows];
      COHORT_UNROLL
      for (int row = 0; row < strip_rows; ++row) {
        gradients[row] = Atom::load_columns_transposed(lane, [&](int channel, int pixel) {
          return small + slab_.result_offset + (2 * channel) +
                 conv.result_places.top(octet, pixel) + (row * conv.result.pitches[2]);
        });
      }
      COHORT_UNROLL
      for (int i = 0; i < slots.steps; ++i) {
        if (first_step_ + i >= conv.step_count) break;
        const HaloStep& step = conv.steps[first_step_ + i];
        const std::uint64_t places = step.places;
        const auto load = [&](int row) {
          return Atom::load_rows_transposed(lane, [&](int channel, int pixel) {
            return large + slab_.source_offset +
                   (HaloStep::field(places, channel / 8) * chunk_bytes) + (channel % 8 * 2) +
                   conv.source_places.top(octet, pixel) + (row * pitch);
          });
        };
        with_count<slots.taps>(step.taps, [&](auto taps) {
          slide<decltype(taps)::value>(load, [&](int tap, int row, const auto& pixels) {
            Atom::multiply(pixels, gradients[row], sums_[i][tap]);
          });
        });
      }
    }
  }

  COHORT_DEVICE void write(const Params& params, int split) const {
    const HaloConv& conv = params.conv;
    const int lane = opaque(lane_index());
    const int sources = conv.source_group.divisor();
    COHORT_UNROLL
    for (int column = 0; column < Atom::run; ++column) {
      const int channel = slab_.first_channel + Atom::sum_column(lane) + column;
      if (2 * channel >= conv.result.pixel_bytes) continue;
      const auto [group, result] = conv.result_group.split(channel);
      const std::int64_t row =
          (((std::int64_t{group} * params.splits) + split) * conv.result_group.divisor()) + result;
      float* const partials = params.partials + (row * params.filter_taps * sources);
      // The window's first channel, counted from the group's.
      const int window = (conv.window(slab_.first_channel) * 8) - (group * sources);
      COHORT_UNROLL
      for (int i = 0; i < slots.steps * Atom::lane_rows; ++i) {
        const int slot = i / Atom::lane_rows;
        if (first_step_ + slot >= conv.step_count) break;
        const HaloStep& step = conv.steps[first_step_ + slot];
        const int depth = Atom::sum_row(lane, i % Atom::lane_rows);
        const int first_tap = HaloStep::field(step.first_taps, depth >> 3);
        const int source = window + (HaloStep::field(step.chunks, depth >> 3) * 8) + (depth & 7);
        const bool exists = source >= 0 && source < sources && first_tap != HaloStep::padding;
        COHORT_UNROLL
        for (int tap = 0; tap < slots.taps; ++tap) {
          if (!exists || tap >= step.taps) continue;
          const auto place =
              static_cast<unsigned>(((first_tap + (tap * step.tap_step)) * sources) + source);
          global_store(partials + place,
                       float{sums_[slot][tap][(i % Atom::lane_rows * Atom::run) + column]});
        }
      }
    }
  }

  HaloSlab<on> slab_;
  int first_step_;
  typename Atom::Sums sums_[slots.steps][slots.taps]{};
};

}  // namespace cohort::detail
