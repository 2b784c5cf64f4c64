// The parameters of the halo kernels. They serve narrow groups, for which implicit GEMM would fetch
// each input once for every tap.
//
// A block stages a patch of the source with its halo, for one channel block. Each wave takes one
// MMA atom's worth of result channels, and multiplies by the window of 16-byte source chunks that
// their groups cover. An atom's rows come in pixel groups: 8 pixels side by side. Each pixel is the
// top of a row tile, row_tile_height pixels high, so that one load serves all the taps of a filter
// column.
#pragma once

#include <cstdint>

#include "cohort/arch/wave_atom.hpp"
#include "cohort/core/target.hpp"
#include "cohort/tile/load/patch.hpp"

namespace cohort::detail {

/// Networks halve their images down to 7 pixels, so most heights are multiples of it.
inline constexpr int row_tile_height = patch_batch;
inline constexpr int pixel_group_width = 8;
/// Enough for the gradient of a 7x7 first layer with 64 channels and a stride of 2.
inline constexpr int most_halo_steps = 56;
inline constexpr int most_halo_phases = 8;
inline constexpr int most_pixel_groups = 16;
/// For the mbarriers and the tile queue of sm_90's PatchPipeline.
inline constexpr int halo_ring_state_bytes = 64;

/// A kernel keeps `steps` x `taps` atoms of weights, or of their gradients, in registers.
struct HaloSlots {
  int steps;
  int taps;
};

/// The most threads of a block that leave each enough registers. On sm_90 they fill an SM.
COHORT_HOST_DEVICE constexpr int halo_threads(Target target, HaloSlots slots,
                                              bool holds_gradients) {
  if (target != Target::sm_90) return holds_gradients ? 8 * wave_size(target) : 256;
  const int atoms = slots.steps * slots.taps;
  if (atoms <= 9) return holds_gradients ? 640 : 768;
  return atoms <= 18 ? 512 : 384;
}

/// One atom's K: a few (tap, chunk) pairs, each with the taps below it in the filter's column.
struct HaloStep {
  /// Four 16-bit fields each. Places count chunks in the source patch, from the wave's window.
  std::uint64_t places;
  std::uint64_t first_taps;  ///< Numbered over the whole filter.
  std::uint64_t chunks;      ///< In the window.
  int taps;
  int tap_step;

  /// In `first_taps`, for a pair that only fills the atom.
  static constexpr int padding = 0xffff;

  COHORT_HOST_DEVICE static int field(std::uint64_t fields, int index) {
    return static_cast<int>(fields >> (16 * index)) & 0xffff;
  }
};

struct HaloPhase {
  int first[patch_axes];  ///< The phase's first pixel in the result.
  int offset;             ///< That pixel's offset in the result's patch.
};

/// Consecutive steps of one phase that have equally many taps and sit in the register slots
/// together. AMD needs the alignment for a scalar load.
struct alignas(has_scalar_registers ? 4 : 1) StepSequence {
  std::uint8_t slots;  ///< A bit for each slot in use.
  std::uint8_t taps;
  std::uint8_t first_step;  ///< The step in slot 0.
  std::int8_t ended_phase;  ///< -1 if the phase goes on.
};

/// Where in a patch the row tiles lie, in bytes.
struct RowTilePlaces {
  int pixel_groups[most_pixel_groups];
  int pixel_pitch;
  int row_pitch;

  /// The offset of the top of the row tile that an atom's row stands for.
  COHORT_DEVICE int top(int first_pixel_group, int row) const {
    if constexpr (!has_scalar_registers) {
      return pixel_groups[first_pixel_group + (row >> 3)] + ((row & 7) * pixel_pitch);
    }
    // A lane's own index would make this a vector load, which waits behind the next patch.
    int pixel_group = uniform(pixel_groups[first_pixel_group]);
    COHORT_UNROLL
    for (int i = 1; i < 4; ++i) {
      const int other = uniform(pixel_groups[(first_pixel_group + i) & (most_pixel_groups - 1)]);
      pixel_group = row >> 3 == i ? other : pixel_group;
    }
    return pixel_group + ((row & 7) * pixel_pitch);
  }
};

struct HaloConv {
  Patch source;
  Patch result;  ///< For backward-weight, the forward output's gradient, which is read.
  FastDivisor tiles[patch_axes - 1];
  /// Of a tile: planes, row tiles, and pixel groups side by side.
  FastDivisor pixel_groups[patch_axes - 1];
  int result_steps[patch_axes];  ///< Pixels from one position to the next.
  RowTilePlaces source_places;
  RowTilePlaces result_places;
  FastDivisor channel_blocks;
  FastDivisor result_group;  ///< A group's channels.
  FastDivisor source_group;
  int tile_count;
  int pixel_group_count;
  int waves;
  int stages;
  int result_patches;
  int ring_state;  ///< Its offset in shared memory.
  int step_count;
  int sequence_count;
  HaloPhase phases[most_halo_phases];
  alignas(4) StepSequence sequences[most_halo_steps + most_halo_phases];
  HaloStep steps[most_halo_steps];

  /// The first source chunk that a result channel's group touches.
  COHORT_HOST_DEVICE int window(int channel) const {
    return result_group.divide(channel) * source_group.divisor() / 8;
  }

  COHORT_HOST_DEVICE int phase_count() const {
    return sequences[sequence_count - 1].ended_phase + 1;
  }

  /// In the tile, the position at the top of the row tile that an atom's row stands for.
  COHORT_HOST_DEVICE PatchIndex position(int first_pixel_group, int row) const {
    PatchIndex index = split_index(first_pixel_group + (row / pixel_group_width), pixel_groups);
    index.at[2] *= row_tile_height;
    index.at[3] = (index.at[3] * pixel_group_width) + (row % pixel_group_width);
    return index;
  }
};

/// The steps whose gradients a wave holds.
struct StepRange {
  int first;
  int most;

  /// Whether the step in this slot exists.
  COHORT_DEVICE bool has(const HaloConv& conv, int slot) const {
    return slot < most && first + slot < conv.step_count;
  }
};

struct HaloMaps {
  TmaOnly<PatchMaps> source;
  TmaOnly<PatchMaps> result;
  int* tickets;  ///< On sm_90, an atomic counter of claimed tiles for each channel block.
};

/// A thread block's range of channels, and a wave's part of it.
template <Target target>
struct ChannelBlock {
  int threads;
  int first_channel;  ///< The wave's, of the result.
  int source_byte;    ///< Where the channel block starts in a pixel.
  int result_byte;
  int source_offset;  ///< Where the wave's part starts in the patch.
  int result_offset;

  /// `wave` is the index among those with different channels, and `shares` waves have each.
  COHORT_DEVICE ChannelBlock(const HaloConv& conv, int channel_block, int wave = wave_index(),
                             int shares = 1)
      : threads(conv.waves * shares * wave_size(target)) {
    const int channel_block_channel = channel_block * conv.waves * atom_columns(target);
    first_channel = channel_block_channel + (wave * atom_columns(target));
    source_byte = conv.window(channel_block_channel) * chunk_bytes;
    result_byte = channel_block_channel * 2;
    source_offset = (conv.window(first_channel) * chunk_bytes) - source_byte;
    result_offset = (first_channel * 2) - result_byte;
  }

  COHORT_DEVICE bool has_work(const HaloConv& conv) const {
    return first_channel * 2 < conv.result.pixel_bytes;
  }
};

}  // namespace cohort::detail
