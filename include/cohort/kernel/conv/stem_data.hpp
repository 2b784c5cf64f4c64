#pragma once

#include <cstdint>

#include "cohort/arch/buffer.hpp"
#include "cohort/arch/wave_atom.hpp"
#include "cohort/core/conv_geometry.hpp"
#include "cohort/core/fast_divisor.hpp"
#include "cohort/core/position.hpp"
#include "cohort/tile/packed.hpp"

namespace cohort::detail {

/// A network's first layer: one group of at most four channels, in 2D. Strides are in elements.
struct StemConv {
  /// In shared memory a pixel has this many channels, so one read gives a lane a whole tap.
  static constexpr int pixel_channels = 4;
  static constexpr int pixel_bytes = 2 * pixel_channels;
  static constexpr int step_taps = 8;
  /// A wave multiplies this many pixels by this many of the result's channels at a time.
  static constexpr int wave_pixels = 64;
  static constexpr int wave_channels = 32;
  static constexpr int step_weight_bytes = wave_channels * step_taps * pixel_bytes;
  static constexpr int waves = 4;

  struct Side {
    const void* data;
    std::int64_t batch_stride;
    int row_stride;
    int column_stride;
    int channel_stride;
    int rows;
    int columns;
    int channels;
  };

  struct Filter {
    const std::uint16_t* data;
    std::int64_t result_stride;
    std::int64_t source_stride;
    std::int64_t row_stride;
    std::int64_t column_stride;
    FastDivisor columns;
    int taps;
  };

  Side source;
  Side result;
  Filter filter;
  SlidingAxis height;
  SlidingAxis width;
  FastDivisor steps;
  FastDivisor channel_blocks;
  int tile_rows;
  FastDivisor tile_columns;
  FastDivisor tiles_down;
  FastDivisor tiles_across;
  int tiles;
  FastDivisor patch_columns;
  int patch_pixels;
  /// Shared memory holds the weights, each tap's offset in a patch, the patch, and a pixel of
  /// zeros.
  int taps_offset;
  int patch_offset;
  int zeros_offset;
};

/// The forward pass of a StemConv. A block stages a patch of the source from any layout, and its
/// lanes gather the matrix unit's operands from there, so no copy of the image is made.
template <Target on, class T, class Epilogue>
struct StemData {
  struct Params {
    StemConv conv;
    Epilogue epilogue;
  };

  static constexpr Target target = on;
  static constexpr int threads = StemConv::waves * wave_size(target);
  static constexpr int blocks_per_unit = 4;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    stage_weights(reread(params).conv);
    stage_taps(reread(params).conv);
    COHORT_NO_UNROLL
    for (int index = block_index(); index < params.conv.tiles; index += block_count()) {
      const StemConv& conv = reread(params).conv;
      const auto [line, across] = conv.tiles_across.split(index);
      const auto [image, down] = conv.tiles_down.split(line);
      const Tile tile{image, down * conv.tile_rows, across * conv.tile_columns.divisor()};
      stage_patch(conv, tile);
      block_barrier();
      const int pixels =
          min(conv.tile_rows, conv.result.rows - tile.top) * conv.tile_columns.divisor();
      const int jobs = ceil_div(pixels, StemConv::wave_pixels) * conv.channel_blocks.divisor();
      COHORT_NO_UNROLL
      for (int job = wave_index(); job < jobs; job += StemConv::waves) {
        const auto [run, block] = reread(params).conv.channel_blocks.split(job);
        Sums sums{};
        multiply(reread(params).conv, run * StemConv::wave_pixels, pixels, block, sums);
        store(reread(params), tile, run * StemConv::wave_pixels, pixels, block, sums);
      }
      block_barrier();
    }
  }

 private:
  static constexpr int row_atoms = StemConv::wave_pixels / 16;
  static constexpr int column_atoms = StemConv::wave_channels / atom_columns(target);
  using Atom = WaveAtom<target, T>;
  using Sums = typename Atom::Accumulators[row_atoms][column_atoms];
  using Pixel = Words<2>;

  struct Tile {
    int image;
    int top;
    int left;
  };

  /// Of a step. Neighbouring lanes take neighbouring taps, which lie in different banks.
  COHORT_DEVICE static int tap_of(int lane, int n) {
    return (n * Atom::depth_lanes) + Atom::depth_lane(lane);
  }

  /// The channels are dealt to the atoms so that each lane's results are adjacent.
  COHORT_DEVICE static int channel_of(int atom, int column) {
    constexpr int width = Atom::vector_width;
    return (((column / width * column_atoms) + atom) * width) + (column % width);
  }

  /// By block of channels, step, atom, piece and lane.
  COHORT_DEVICE static void stage_weights(const StemConv& conv) {
    const StemConv::Filter& filter = conv.filter;
    COHORT_NO_UNROLL
    for (int index = thread_index(); index < conv.taps_offset / chunk_bytes; index += threads) {
      const int lane = index % wave_lanes();
      const int piece = index / wave_lanes() % Atom::pieces;
      const int atoms = index / wave_lanes() / Atom::pieces;
      const auto [block, step] = conv.steps.split(atoms / column_atoms);
      const int channel = (block * StemConv::wave_channels) +
                          channel_of(atoms % column_atoms, Atom::operand_column(lane));
      Chunk chunk{};
      COHORT_UNROLL
      for (int n = 0; n < chunk_elements<T>; ++n) {
        const int source = n % StemConv::pixel_channels;
        const int tap = (step * StemConv::step_taps) +
                        tap_of(lane, (2 * piece) + (n / StemConv::pixel_channels));
        const auto [row, column] = filter.columns.split(tap);
        const bool exists =
            channel < conv.result.channels && source < conv.source.channels && tap < filter.taps;
        const std::int64_t offset = (channel * filter.result_stride) + (row * filter.row_stride) +
                                    (column * filter.column_stride) +
                                    (source * filter.source_stride);
        // A branch would wait for each load in turn.
        const std::uint32_t bits = global_load(filter.data + (exists ? offset : 0));
        chunk[n / 2] |= (exists ? bits : 0) << (n % 2 * 16);
      }
      shared_store(index * chunk_bytes, chunk);
    }
  }

  /// A tap that fills up the last step leads to the zeros, as its zero weights must meet no Inf.
  COHORT_DEVICE static void stage_taps(const StemConv& conv) {
    COHORT_NO_UNROLL
    for (int tap = thread_index(); tap < conv.steps.divisor() * StemConv::step_taps;
         tap += threads) {
      const auto [row, column] = conv.filter.columns.split(tap);
      const int pixel = (row * conv.height.dilation * conv.patch_columns.divisor()) +
                        (column * conv.width.dilation);
      shared_store(conv.taps_offset + (4 * tap),
                   tap < conv.filter.taps ? conv.patch_offset + (pixel * StemConv::pixel_bytes)
                                          : conv.zeros_offset);
    }
    if (thread_index() == 0) shared_store(conv.zeros_offset, Pixel{});
  }

  COHORT_DEVICE static void stage_patch(const StemConv& conv, const Tile& tile) {
    constexpr int in_flight = 8;
    const StemConv::Side& source = conv.source;
    const Buffer buffer(static_cast<const T*>(source.data) + (tile.image * source.batch_stride));
    const int top = (tile.top * conv.height.stride) - conv.height.pad;
    const int left = (tile.left * conv.width.stride) - conv.width.pad;
    COHORT_NO_UNROLL
    for (int first = thread_index(); first < conv.patch_pixels; first += in_flight * threads) {
      std::uint32_t values[in_flight][StemConv::pixel_channels];
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        const auto [row, column] = conv.patch_columns.split(first + (i * threads));
        const bool exists =
            first + (i * threads) < conv.patch_pixels &&
            static_cast<unsigned>(top + row) < static_cast<unsigned>(source.rows) &&
            static_cast<unsigned>(left + column) < static_cast<unsigned>(source.columns);
        const int offset =
            exists ? ((top + row) * source.row_stride) + ((left + column) * source.column_stride)
                   : -1;
        COHORT_UNROLL
        for (int c = 0; c < StemConv::pixel_channels; ++c) {
          const int guard = offset | (source.channels - 1 - c);
          values[i][c] = buffer.load_bits<2>(
              Buffer::guarded(2 * (offset + (c * source.channel_stride)), guard),
              Buffer::passes(guard));
        }
      }
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        if (first + (i * threads) >= conv.patch_pixels) break;
        shared_store(
            conv.patch_offset + ((first + (i * threads)) * StemConv::pixel_bytes),
            Pixel{values[i][0] | (values[i][1] << 16U), values[i][2] | (values[i][3] << 16U)});
      }
    }
  }

  COHORT_DEVICE static int pixel_of(int first_pixel, int atom, int i) {
    return first_pixel + (16 * atom) + Atom::accumulator_row(lane_index(), i);
  }

  COHORT_DEVICE static void multiply(const StemConv& conv, int first_pixel, int pixels, int block,
                                     Sums& sums) {
    constexpr int lane_taps = 2 * Atom::pieces;
    int corners[row_atoms][Atom::lane_rows];
    COHORT_UNROLL
    for (int n = 0; n < row_atoms * Atom::lane_rows; ++n) {
      const int atom = n / Atom::lane_rows;
      const int i = n % Atom::lane_rows;
      const auto [row, column] =
          conv.tile_columns.split(min(pixel_of(first_pixel, atom, i), pixels - 1));
      corners[atom][i] =
          StemConv::pixel_bytes * ((row * conv.height.stride * conv.patch_columns.divisor()) +
                                   (column * conv.width.stride));
    }
    int weights =
        (block * conv.steps.divisor() * StemConv::step_weight_bytes) + (lane_index() * chunk_bytes);
    COHORT_NO_UNROLL
    for (int step = 0; step < conv.steps.divisor();
         ++step, weights += StemConv::step_weight_bytes) {
      int taps[lane_taps];
      COHORT_UNROLL
      for (int n = 0; n < lane_taps; ++n) {
        taps[n] = shared_load<int>(conv.taps_offset +
                                   (4 * ((step * StemConv::step_taps) + tap_of(lane_index(), n))));
      }
      Chunk columns[column_atoms][Atom::pieces];
      COHORT_UNROLL
      for (int n = 0; n < column_atoms * Atom::pieces; ++n) {
        columns[n / Atom::pieces][n % Atom::pieces] =
            shared_load<Chunk>(weights + (n * wave_lanes() * chunk_bytes));
      }
      COHORT_UNROLL
      for (int atom = 0; atom < row_atoms; ++atom) {
        Chunk rows[Atom::lane_rows][Atom::pieces];
        COHORT_UNROLL
        for (int n = 0; n < Atom::lane_rows * lane_taps; ++n) {
          const int i = n / lane_taps;
          const int t = n % lane_taps;
          const auto pixel = shared_load<Pixel>(min(corners[atom][i] + taps[t], conv.zeros_offset));
          rows[i][t / 2][t % 2 * 2] = pixel[0];
          rows[i][t / 2][(t % 2 * 2) + 1] = pixel[1];
        }
        COHORT_UNROLL
        for (int j = 0; j < column_atoms; ++j)
          Atom::multiply_chunks(rows, columns[j], sums[atom][j]);
      }
    }
  }

  COHORT_DEVICE static void store(const Params& params, const Tile& tile, int first_pixel,
                                  int pixels, int block, const Sums& sums) {
    constexpr int width = Atom::vector_width;
    constexpr int count = chunk_elements<T>;
    const StemConv::Side& result = params.conv.result;
    const int first_channel =
        (block * StemConv::wave_channels) + channel_of(0, Atom::accumulator_column(lane_index()));
    COHORT_UNROLL
    for (int n = 0; n < row_atoms * Atom::lane_rows; ++n) {
      const int atom = n / Atom::lane_rows;
      const int i = n % Atom::lane_rows;
      const int pixel = pixel_of(first_pixel, atom, i);
      const auto [down, across] = params.conv.tile_columns.split(pixel);
      const int row = tile.top + down;
      const int column = tile.left + across;
      if (pixel >= pixels || column >= result.columns) continue;
      const std::int64_t offset = (tile.image * result.batch_stride) + (row * result.row_stride) +
                                  (column * result.column_stride) + first_channel;
      COHORT_UNROLL
      for (int first = 0; first < column_atoms * width; first += count) {
        if (first_channel + first >= result.channels) break;
        const auto finished = [&](int j) {
          return params.epilogue(
              sums[atom][j / width][(i * width) + (j % width)],
              ConvPosition{tile.image, first_channel + j, 0, row, column, offset + j});
        };
        Packed<T, count> values;
        COHORT_UNROLL
        for (int j = 0; j < count; j += 2)
          values.set_pair(j, finished(first + j), finished(first + j + 1));
        store_words(const_cast<T*>(static_cast<const T*>(result.data)) + offset + first,
                    values.words);
      }
    }
  }
};

}  // namespace cohort::detail
