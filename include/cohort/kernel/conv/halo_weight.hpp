#pragma once

#include <cstdint>

#include "cohort/arch/block_vote.hpp"
#include "cohort/tile/view/halo.hpp"

#if COHORT_NVIDIA
#include "cohort/pipeline/nvidia/patches.hpp"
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
  static constexpr bool has_own_dependency_wait = true;

  COHORT_DEVICE static void run(const Params& params) {
    const HaloConv& conv = params.conv;
    const auto [rest, channel_block_index] = conv.channel_blocks.split(block_index());
    const auto [split, round] = params.rounds.split(rest);
    HaloWeightGradient block(conv, channel_block_index, round * slots.steps);
#if COHORT_NVIDIA
    PatchPipeline<true> ring(conv, params.maps, block.channel_block_, split, params.splits);
    grid_dependency_wait();
    ring.start();
    ring.for_each_tile(nullptr, [&](int input, int output, int /*tile*/) {
      if (block.channel_block_.has_work(conv)) block.accumulate(conv, input, output);
    });
    if (block.starts_again()) {
      ring.repeat_each_tile([&](int input, int output, int tile) {
        if (block.channel_block_.has_work(conv)) block.accumulate_masked(conv, input, output, tile);
      });
    }
#else
    const PatchMover input(conv.source, block.channel_block_.source_byte,
                           block.channel_block_.threads);
    const PatchMover output(conv.result, block.channel_block_.result_byte,
                            block.channel_block_.threads);
    const auto load = [&](int tile, const auto& early_input, const auto& early_output) {
      if (tile >= conv.tile_count) return;
      const HaloConv& again = reread(conv);
      const PatchIndex corner = split_index(tile, again.tiles);
      input.load(again.source, 0, corner, early_input);
      output.load(again.result, again.source.bytes, corner, early_output);
    };
    load(split, EarlyRows<0>{}, EarlyRows<0>{});
    for (int tile = split; tile < conv.tile_count; tile += params.splits) {
      block_barrier();
      EarlyRows<early_rows(slots)> early_input;
      EarlyRows<(early_rows(slots) > row_tile_height ? row_tile_height : 0)> early_output;
      if (tile + params.splits < conv.tile_count) {
        const HaloConv& next = reread(conv);
        const PatchIndex corner = split_index(tile + params.splits, next.tiles);
        input.load_early(next.source, corner, early_input);
        output.load_early(next.result, corner, early_output);
      }
      if (block.channel_block_.has_work(conv)) {
        const HaloConv& again = reread(conv);
        block.accumulate(again, 0, again.source.bytes);
      }
      block_barrier();
      load(tile + params.splits, early_input, early_output);
    }
    if (block.starts_again()) {
      COHORT_NO_UNROLL
      for (int tile = split; tile < conv.tile_count; tile += params.splits) {
        block_barrier();
        load(tile, EarlyRows<0>{}, EarlyRows<0>{});
        block_barrier();
        const HaloConv& again = reread(conv);
        if (block.channel_block_.has_work(again))
          block.accumulate_masked(again, 0, again.source.bytes, tile);
      }
    }
#endif
    if (block.channel_block_.has_work(conv)) block.write(reread(params), split);
  }

 private:
  COHORT_DEVICE HaloWeightGradient(const HaloConv& conv, int channel_block, int first_step)
      : channel_block_(conv, channel_block), first_step_(first_step) {}

  COHORT_DEVICE void accumulate(const HaloConv& conv, int input, int output) {
    const int lane = lane_index();
    COHORT_NO_UNROLL
    for (int pixel_group = 0; pixel_group < conv.pixel_group_count;
         pixel_group += atom_chunks(on)) {
      typename Atom::Columns gradients[row_tile_height];
      COHORT_UNROLL
      for (int row = 0; row < row_tile_height; ++row) {
        gradients[row] = Atom::load_columns_transposed(lane, [&](int channel, int pixel) {
          return output + channel_block_.result_offset + (2 * channel) +
                 conv.result_places.top(pixel_group, pixel) + (row * conv.result.pitches[2]);
        });
      }
      COHORT_UNROLL
      for (int i = 0; i < slots.steps; ++i) {
        if (first_step_ + i >= conv.step_count) break;
        const HaloStep& step = conv.steps[first_step_ + i];
        const std::uint64_t places = step.places;
        const auto load = [&](int row) {
          return Atom::load_rows_transposed(lane, [&](int channel, int pixel) {
            return input + source_place(conv, places, pixel_group, row, channel, pixel);
          });
        };
        with_count<slots.taps>(step.taps, [&](auto taps) {
          slide<decltype(taps)::value>(load, [&](int tap, int row, const auto& pixels) {
            Atom::multiply(pixels, gradients[row], acc_[i][tap]);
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
      total += acc_[atom / slots.taps][atom % slots.taps][n % Atom::lane_rows * Atom::vector_width];
    }
    if (!any_in_block(!is_finite(total), channel_block_.threads)) return false;
    COHORT_UNROLL
    for (auto& step : acc_) {
      COHORT_UNROLL
      for (auto& atom : step) atom = typename Atom::Accumulators{};
    }
    return true;
  }

  /// A position past the small image reads its own zeros in place of the large image.
  COHORT_DEVICE void accumulate_masked(const HaloConv& conv, int input, int output, int tile) {
    const int lane = opaque(lane_index());
    COHORT_NO_UNROLL
    for (int turn = 0; turn < conv.pixel_group_count / atom_chunks(on) * row_tile_height; ++turn) {
      const HaloConv& again = reread(conv);
      const int pixel_group = turn / row_tile_height * atom_chunks(on);
      const int row = turn % row_tile_height;
      const auto gradient = [&](int channel, int pixel) {
        return output + channel_block_.result_offset + (2 * channel) +
               again.result_places.top(pixel_group, pixel) + (row * again.result.pitches[2]);
      };
      const auto exists = [&](int pixel) {
        PatchIndex position = again.position(pixel_group, pixel);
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
                input + source_place(again, step.places, pixel_group, row + tap, channel, pixel);
            const int zero = gradient(channel % 8, pixel);
            return exists(pixel) ? real : zero;
          });
          Atom::multiply(pixels, gradients, acc_[i][tap]);
        }
      }
    }
  }

  COHORT_DEVICE int source_place(const HaloConv& conv, std::uint64_t places, int pixel_group,
                                 int row, int channel, int pixel) const {
    return channel_block_.source_offset + (HaloStep::field(places, channel / 8) * chunk_bytes) +
           (channel % 8 * 2) + conv.source_places.top(pixel_group, pixel) +
           (row * conv.source_places.row_pitch);
  }

  COHORT_DEVICE void write(const Params& params, int split) const {
    const HaloConv& conv = params.conv;
    const int lane = opaque(lane_index());
    const int sources = conv.source_group.divisor();
    COHORT_UNROLL
    for (int column = 0; column < Atom::vector_width; ++column) {
      const int channel = channel_block_.first_channel + Atom::sum_column(lane) + column;
      if (2 * channel >= conv.result.pixel_bytes) continue;
      const auto [group, result] = conv.result_group.split(channel);
      const std::int64_t row =
          (((std::int64_t{group} * params.splits) + split) * conv.result_group.divisor()) + result;
      float* const partials = params.partials + (row * params.filter_taps * sources);
      // The window's first channel, counted from the group's.
      const int window = (conv.window(channel_block_.first_channel) * 8) - (group * sources);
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
                       float{acc_[slot][tap][(i % Atom::lane_rows * Atom::vector_width) + column]});
        }
      }
    }
  }

  ChannelBlock<on> channel_block_;
  int first_step_;
  typename Atom::Accumulators acc_[slots.steps][slots.taps]{};
};

}  // namespace cohort::detail
