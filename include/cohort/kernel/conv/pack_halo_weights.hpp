#pragma once

#include <cstdint>

#include "cohort/core/half.hpp"
#include "cohort/tile/view/halo.hpp"

namespace cohort::detail {

/// Where the weight lies that joins a result channel to a source channel through a tap.
struct FilterIndex {
  std::int64_t group_stride;
  std::int64_t result_stride;
  std::int64_t source_stride;
  std::int64_t tap_strides[3];
  FastDivisor taps[3];
};

/// Which weight a lane's value of a step stands for.
struct HaloWeight {
  int group;
  int result;  ///< Channels in the group.
  int source;
  int tap;
  bool exists;

  /// `depth` counts the step's values, and `window_channel` is the atom's first result channel.
  COHORT_DEVICE static HaloWeight of(const HaloConv& conv, const HaloStep& step, int tap, int depth,
                                     int window_channel, int channel) {
    const auto [group, result] = conv.result_group.split(channel);
    const int chunk = conv.window(window_channel) + HaloStep::field(step.chunks, depth / 8);
    const auto [owner, source] = conv.source_group.split((chunk * 8) + (depth % 8));
    const int first_tap = HaloStep::field(step.first_taps, depth / 8);
    return {group, result, source, first_tap + (tap * step.tap_step),
            owner == group && tap < step.taps && first_tap != HaloStep::padding &&
                2 * channel < conv.result.pixel_bytes};
  }
};

/// Writes the block-diagonal weights of HaloData as its lanes hold them. A wave makes one atom.
template <Target on>
struct PackHaloWeights {
  using Atom = WaveAtom<on, f16>;
  using Weights = typename Atom::Columns;

  struct Params {
    HaloConv conv;
    FilterIndex index;
    const std::uint16_t* filter;
    Weights* weights;
    int taps;
    int atoms;
    int* tickets;  ///< On sm_90, HaloMaps' tile counters, which this kernel clears.
  };

  static constexpr Target target = on;
  static constexpr int threads = 256;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    constexpr int waves = threads / wave_size(on);
    COHORT_NO_UNROLL
    for (int atom = (block_index() * waves) + wave_index(); atom < params.atoms;
         atom += block_count() * waves) {
      pack(reread(params), atom);
    }
  }

 private:
  COHORT_DEVICE static void pack(const Params& params, int atom) {
    const HaloConv& conv = params.conv;
    if (on == Target::sm_90 && atom < conv.channel_blocks.divisor())
      global_store(params.tickets + atom, 0);
    const HaloStep& step = conv.steps[atom / params.taps % conv.step_count];
    const int first_channel = atom / params.taps / conv.step_count * atom_columns(on);
    const int lane = lane_index();
    Vector<std::uint16_t, sizeof(Weights) / 2> values{};
    COHORT_UNROLL
    for (int i = 0; i < static_cast<int>(sizeof values) / 2; ++i) {
      const HaloWeight weight =
          HaloWeight::of(conv, step, atom % params.taps, Atom::operand_depth(lane, i),
                         first_channel, first_channel + Atom::operand_column(lane));
      if (weight.exists) values[i] = global_load(params.filter + offset(params.index, weight));
    }
    global_store(params.weights + (std::int64_t{atom} * wave_size(on)) + lane,
                 bit_cast<Weights>(values));
  }

  COHORT_DEVICE static std::int64_t offset(const FilterIndex& index, HaloWeight weight) {
    std::int64_t offset = (weight.group * index.group_stride) +
                          (weight.result * index.result_stride) +
                          (weight.source * index.source_stride);
    COHORT_UNROLL
    for (int axis = 2; axis >= 0; --axis) {
      const auto [rest, at] = index.taps[axis].split(weight.tap);
      weight.tap = rest;
      offset += at * index.tap_strides[axis];
    }
    return offset;
  }
};

}  // namespace cohort::detail
