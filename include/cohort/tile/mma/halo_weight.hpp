#pragma once

#include <cstdint>

#include "cohort/core/with_constant.hpp"
#include "cohort/tile/mma/slide.hpp"

namespace cohort::detail {

/// A wave's products for backward-weight, from the patches of the forward input and output. It
/// keeps an atom for each tap of its steps across all tiles.
template <Target on, class T, HaloSlots slots>
class HaloWeightMma {
  using Atom = WaveAtom<on, T>;
  /// gfx942 has two instructions for each atom, and needs more registers for a read.
  static constexpr int lead = on == Target::gfx942 ? 2 : 3;

 public:
  using Accumulators = typename Atom::Accumulators[slots.steps][slots.taps];

  COHORT_DEVICE HaloWeightMma(const ChannelBlock<on>& block, StepRange steps)
      : block_(block), steps_(steps) {}

  COHORT_DEVICE const Accumulators& accumulators() const { return acc_; }

  COHORT_DEVICE void accumulate(const HaloConv& conv, int input, int output) {
    // Addresses hoisted out of the tile loop would not fit gfx942's registers.
    const int lane = on == Target::gfx942 ? opaque(lane_index()) : lane_index();
    COHORT_NO_UNROLL
    for (int pixel_group = 0; pixel_group < conv.pixel_group_count;
         pixel_group += atom_chunks(on)) {
      typename Atom::Columns gradients[row_tile_height];
      COHORT_UNROLL
      for (int row = 0; row < row_tile_height; ++row) {
        gradients[row] = Atom::load_columns_transposed(lane, [&](int channel, int pixel) {
          return output + block_.result_offset + (2 * channel) +
                 conv.result_places.top(pixel_group, pixel) + (row * conv.result.pitches[2]);
        });
      }
      COHORT_UNROLL
      for (int i = 0; i < slots.steps; ++i) {
        if (!steps_.has(conv, i)) break;
        const HaloStep& step = conv.steps[steps_.first + i];
        const std::uint64_t places = step.places;
        const auto load = [&](int row) {
          return Atom::load_rows_transposed(lane, [&](int channel, int pixel) {
            return input + source_place(conv, places, pixel_group, row, channel, pixel);
          });
        };
        with_constant<1, slots.taps>(step.taps, [&](auto taps) {
          slide<decltype(taps)::value, lead>(load, [&](int tap, int row, const auto& pixels) {
            Atom::multiply(pixels, gradients[row], acc_[i][tap]);
          });
        });
      }
    }
  }

  /// Where a tile overhangs the output, its zero padding meets real input pixels, and 0 x Inf would
  /// put NaN into taps that never read them. Here such positions read zeros for the input too.
  COHORT_DEVICE void accumulate_masked(const HaloConv& conv, int input, int output, int tile) {
    const int lane = opaque(lane_index());
    COHORT_NO_UNROLL
    for (int turn = 0; turn < conv.pixel_group_count / atom_chunks(on) * row_tile_height; ++turn) {
      const HaloConv& again = reread(conv);
      const int pixel_group = turn / row_tile_height * atom_chunks(on);
      const int row = turn % row_tile_height;
      PatchIndex position =
          again.position(pixel_group, lane % (atom_chunks(on) * pixel_group_width));
      position.at[2] += row;
      const auto existing = static_cast<std::uint32_t>(
          ballot(again.result.has(split_index(tile, again.tiles), position)));
      const auto gradient = [&](int channel, int pixel) {
        return output + block_.result_offset + (2 * channel) +
               again.result_places.top(pixel_group, pixel) + (row * again.result.pitches[2]);
      };
      const auto gradients = Atom::load_columns_transposed(lane, gradient);
      // The products are left to a loop of their own, so that the addresses are compiled once.
      COHORT_NO_UNROLL
      for (int n = 0; n < min(steps_.most, again.step_count - steps_.first) * slots.taps; ++n) {
        const HaloStep& step = reread(conv).steps[steps_.first + (n / slots.taps)];
        const int tap = n % slots.taps;
        if (tap >= step.taps) continue;
        const auto pixels = Atom::load_rows_transposed(lane, [&](int channel, int pixel) {
          const int real =
              input + source_place(again, step.places, pixel_group, row + tap, channel, pixel);
          return ((existing >> pixel) & 1U) != 0 ? real : gradient(channel % 8, pixel);
        });
        COHORT_UNROLL
        for (int i = 0; i < slots.steps * slots.taps; ++i) {
          if (i == n) Atom::multiply(pixels, gradients, acc_[i / slots.taps][i % slots.taps]);
        }
      }
    }
  }

  /// An Inf or NaN in the input reaches all columns of an atom, so one column is enough to test.
  COHORT_DEVICE bool has_nonfinite() const {
    float total = 0;
    COHORT_UNROLL
    for (int n = 0; n < slots.steps * slots.taps * Atom::lane_rows; ++n) {
      const int atom = n / Atom::lane_rows;
      total += acc_[atom / slots.taps][atom % slots.taps][n % Atom::lane_rows * Atom::vector_width];
    }
    return !is_finite(total);
  }

  COHORT_DEVICE void clear() {
    COHORT_UNROLL
    for (auto& step : acc_) {
      COHORT_UNROLL
      for (auto& atom : step) atom = typename Atom::Accumulators{};
    }
  }

 private:
  COHORT_DEVICE int source_place(const HaloConv& conv, std::uint64_t places, int pixel_group,
                                 int row, int channel, int pixel) const {
    return block_.source_offset + (HaloStep::field(places, channel / 8) * chunk_bytes) +
           (channel % 8 * 2) + conv.source_places.top(pixel_group, pixel) +
           (row * conv.source_places.row_pitch);
  }

  ChannelBlock<on> block_;
  StepRange steps_;
  Accumulators acc_{};
};

}  // namespace cohort::detail
