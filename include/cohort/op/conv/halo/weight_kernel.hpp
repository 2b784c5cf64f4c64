#pragma once

#include <cstdint>

#include "cohort/arch/block_vote.hpp"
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
///
/// Where a tile overhangs the small image, its zeros meet real pixels of the large one, and would
/// make an Inf or NaN reach taps that never read it. Masking them is slow, so a block does that
/// only in a second pass, if the first left a sum that is not finite.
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
    if (block.starts_again()) {
      ring.repeat_each_tile([&](int large, int small, int tile) {
        if (block.slab_.has_work(conv)) block.accumulate_masked(conv, large, small, tile);
      });
    }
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
    if (block.starts_again()) {
      COHORT_NO_UNROLL
      for (int tile = split; tile < conv.tile_count; tile += params.splits) {
        block_barrier();
        load(tile, EarlyRows<0>{}, EarlyRows<0>{});
        block_barrier();
        const HaloConv& again = reread(conv);
        if (block.slab_.has_work(again))
          block.accumulate_masked(again, 0, again.source.bytes, tile);
      }
    }
#endif
    if (block.slab_.has_work(conv)) block.write(reread(params), split);
  }

 private:
  COHORT_DEVICE HaloWeightGradient(const HaloConv& conv, int slab, int first_step)
      : slab_(conv, slab), first_step_(first_step) {}

  COHORT_DEVICE void accumulate(const HaloConv& conv, int large, int small) {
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
            return large + source_place(conv, places, octet, row, channel, pixel);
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

  /// For the whole block, once the patches are free. If true, the sums are zero again.
  COHORT_DEVICE bool starts_again() {
    // An Inf or NaN in the large image reaches all columns of an atom.
    float total = 0;
    COHORT_UNROLL
    for (int n = 0; n < slots.steps * slots.taps * Atom::lane_rows; ++n) {
      const int atom = n / Atom::lane_rows;
      total += sums_[atom / slots.taps][atom % slots.taps][n % Atom::lane_rows * Atom::run];
    }
    if (!any_in_block(!is_finite(total), slab_.threads)) return false;
    COHORT_UNROLL
    for (auto& step : sums_) {
      COHORT_UNROLL
      for (auto& atom : step) atom = typename Atom::Sums{};
    }
    return true;
  }

  /// A position past the small image reads its own zeros in place of the large image.
  COHORT_DEVICE void accumulate_masked(const HaloConv& conv, int large, int small, int tile) {
    const int lane = opaque(lane_index());
    COHORT_NO_UNROLL
    for (int turn = 0; turn < conv.octet_count / atom_chunks(on) * strip_rows; ++turn) {
      const HaloConv& again = reread(conv);
      const int octet = turn / strip_rows * atom_chunks(on);
      const int row = turn % strip_rows;
      const auto gradient = [&](int channel, int pixel) {
        return small + slab_.result_offset + (2 * channel) + again.result_places.top(octet, pixel) +
               (row * again.result.pitches[2]);
      };
      const auto exists = [&](int pixel) {
        PatchIndex position = again.position(octet, pixel);
        position.at[2] += row;
        return again.result.has(split_index(tile, again.tiles), position);
      };
      const auto gradients = Atom::load_columns_transposed(lane, gradient);
      COHORT_UNROLL
      for (int i = 0; i < slots.steps; ++i) {
        if (first_step_ + i >= again.step_count) break;
        const HaloStep& step = again.steps[first_step_ + i];
        COHORT_UNROLL
        for (int tap = 0; tap < slots.taps; ++tap) {
          if (tap >= step.taps) continue;
          const auto pixels = Atom::load_rows_transposed(lane, [&](int channel, int pixel) {
            const int real =
                large + source_place(again, step.places, octet, row + tap, channel, pixel);
            const int zero = gradient(channel % 8, pixel);
            return exists(pixel) ? real : zero;
          });
          Atom::multiply(pixels, gradients, sums_[i][tap]);
        }
      }
    }
  }

  COHORT_DEVICE int source_place(const HaloConv& conv, std::uint64_t places, int octet, int row,
                                 int channel, int pixel) const {
    return slab_.source_offset + (HaloStep::field(places, channel / 8) * chunk_bytes) +
           (channel % 8 * 2) + conv.source_places.top(octet, pixel) +
           (row * conv.source_places.row_pitch);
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
