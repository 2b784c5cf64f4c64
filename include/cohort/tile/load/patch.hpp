// A patch is a box of a channels-last image in shared memory. This file loads and stores them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/fast_divisor.hpp"
#include "cohort/core/tensor_map.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

/// Along image, depth, height and width.
inline constexpr int patch_axes = 4;

struct PatchIndex {
  int at[patch_axes];
};

/// Splits a number whose last axis counts fastest. The first axis takes the rest.
COHORT_HOST_DEVICE PatchIndex split_index(int index, const FastDivisor (&inner)[patch_axes - 1]) {
  PatchIndex split{{index}};
  COHORT_UNROLL
  for (int i = patch_axes - 1; i > 0; --i) {
    const auto [rest, at] = inner[i - 1].split(split.at[0]);
    split.at[i] = at;
    split.at[0] = rest;
  }
  return split;
}

/// The `segment_rows` of a patch that is stored, whose height must be a multiple of it.
inline constexpr int patch_batch = 7;

/// Strides and pitches are in bytes. A patch, and the step to the next, span less than 2 GiB. The
/// first tile's coordinates fit a signed byte.
struct Patch {
  std::uintptr_t corner;  ///< Address of the first tile's corner, which may lie before the image.
  int strides[patch_axes];
  int tile_strides[patch_axes];
  int sizes[patch_axes];
  int pixel_bytes;  ///< Of all the image's channels.
  /// In GNHWC, each group's bytes are followed by a gap. Only the threads' copies can skip those.
  FastDivisor group_bytes;
  unsigned group_gap;
  /// Tile t starts at t x step + first.
  int steps[patch_axes];
  int firsts[patch_axes];
  int pitches[patch_axes];  ///< In shared memory.
  /// A thread copies a segment: the same 8- or 16-byte piece of up to `segment_rows` pixels down a
  /// column. Segments are numbered by image, depth, part of the column, width and piece.
  FastDivisor segment_axes[patch_axes - 1];
  FastDivisor pieces;
  int segments;  ///< 0 if TMA moves the patch.
  int segment_rows;
  int segment_table;  ///< Its offset in shared memory.
  int height;
  int bytes;
  bool has_half_chunks;  ///< The image is aligned to only 8 bytes.

  COHORT_DEVICE int origin(const PatchIndex& tile, int axis) const {
    return (tile.at[axis] * steps[axis]) + firsts[axis];
  }

  /// Whether a pixel of a tile's patch lies in the image.
  COHORT_DEVICE bool has(const PatchIndex& tile, const PatchIndex& pixel) const {
    bool inside = true;
    COHORT_UNROLL
    for (int i = 0; i < patch_axes; ++i) {
      inside &=
          static_cast<unsigned>(origin(tile, i) + pixel.at[i]) < static_cast<unsigned>(sizes[i]);
    }
    return inside;
  }
};

/// A patch's tensor maps. Their axes are a pixel's 8-byte words, width, height, depth, and the
/// distance from the tensor's start in chunks, which selects both the image and the channel block.
/// The chunk that pads a pixel in shared memory lies past the end of the first axis, so it is
/// neither read nor written.
struct PatchMaps {
  static constexpr int word_bytes = 8;

  TensorMap inner;  ///< Its first axis is one channel block.
  TensorMap last;   ///< For channel blocks that reach the pixel's end. Its first axis is a pixel.
  int channel_block_bytes;
  int images;
  int box_bytes;
};

/// The top rows of a thread's first segment, prefetched into registers while the previous patch is
/// in use. AMD has no direct copy into shared memory that suits a patch.
template <int most_rows>
struct EarlyRows {
  Chunk rows[max(most_rows, 1)]{};
};

/// Moves a block's patches with its threads. Locating a segment costs more than copying it, so each
/// thread does that once, and keeps the result in a table in shared memory.
class PatchMover {
 public:
  static constexpr int segment_bytes = chunk_bytes;

  /// The patches hold each pixel from `first_byte` on.
  COHORT_DEVICE PatchMover(const Patch& patch, int first_byte, int threads) : threads_(threads) {
    COHORT_NO_UNROLL
    for (int index = thread_index(); index < patch.segments; index += threads) {
      shared_store(patch.segment_table + (index * segment_bytes), find(patch, first_byte, index));
    }
  }

  template <int most_rows>
  COHORT_DEVICE void load_early(const Patch& patch, const PatchIndex& tile,
                                EarlyRows<most_rows>& early) const {
    if (most_rows == 0 || patch.has_half_chunks || thread_index() >= patch.segments) return;
    Column from = column_of(patch, 0, tile, thread_index());
    COHORT_UNROLL
    for (int y = 0; y < most_rows; ++y, from.address += static_cast<unsigned>(patch.strides[2])) {
      if (y < from.rows && from.has(y))
        early.rows[y] = global_load(reinterpret_cast<const Chunk*>(from.address));
    }
  }

  /// Starts to fill the patch, with zeros outside the image.
  template <int most_rows = 0>
  COHORT_DEVICE void load(const Patch& patch, int offset, const PatchIndex& tile,
                          const EarlyRows<most_rows>& early = {}) const {
    bool has_early = most_rows > 0;
    for_each_segment(patch, offset, tile, [&](Column column) {
      if (patch.has_half_chunks) return load_column<HalfChunk>(patch, column);
      if (has_early) place_early(patch, early, column);
      has_early = false;
      load_column<Chunk>(patch, column);
    });
  }

  /// Writes the part that lies inside the image.
  COHORT_DEVICE void store(const Patch& patch, int offset, const PatchIndex& tile) const {
    for_each_segment(patch, offset, tile, [&](const Column& column) {
      if (patch.has_half_chunks) {
        store_column<HalfChunk>(patch, column);
      } else {
        store_column<Chunk>(patch, column);
      }
    });
  }

 private:
  using HalfChunk = Vector<std::uint32_t, 2>;

  struct Segment {
    unsigned global;
    int shared;
    /// Coordinates in the first tile. A piece past the last channel gets an out-of-range image.
    int image;
    std::int8_t top;
    std::int8_t depth;
    std::int8_t left;
    std::int8_t rows;
  };

  struct Column {
    std::uintptr_t address;
    int shared;
    int rows;
    int top;
    unsigned image_rows;  ///< 0 if the column lies outside the image.

    COHORT_DEVICE bool has(int y) const { return static_cast<unsigned>(top + y) < image_rows; }
  };

  COHORT_DEVICE static Segment find(const Patch& patch, int first_byte, int index) {
    const auto [pixel, piece] = patch.pieces.split(index);
    PatchIndex corner = split_index(pixel, patch.segment_axes);
    corner.at[2] *= patch.segment_rows;
    int shared = piece * (patch.has_half_chunks ? chunk_bytes / 2 : chunk_bytes);
    const int byte = first_byte + shared;
    unsigned global = byte + (patch.group_bytes.divide(byte) * patch.group_gap);
    COHORT_UNROLL
    for (int i = 0; i < patch_axes; ++i) {
      global += static_cast<unsigned>(corner.at[i]) * static_cast<unsigned>(patch.strides[i]);
      shared += corner.at[i] * patch.pitches[i];
    }
    const auto at = [&](int axis) {
      return static_cast<std::int8_t>(corner.at[axis] + patch.firsts[axis]);
    };
    return {global,
            shared,
            byte < patch.pixel_bytes ? corner.at[0] : patch.sizes[0],
            at(2),
            at(1),
            at(3),
            static_cast<std::int8_t>(min(patch.segment_rows, patch.height - corner.at[2]))};
  }

  COHORT_DEVICE static Column column_of(const Patch& patch, int offset, const PatchIndex& tile,
                                        int index) {
    const auto segment = shared_load<Segment>(patch.segment_table + (index * segment_bytes));
    std::uintptr_t address = patch.corner + segment.global;
    COHORT_UNROLL
    for (int i = 0; i < patch_axes; ++i) {
      address += std::uint64_t{static_cast<unsigned>(tile.at[i])} *
                 static_cast<unsigned>(patch.tile_strides[i]);
    }
    const auto inside = [&](int axis, int first) {
      return static_cast<unsigned>(tile.at[axis] * patch.steps[axis]) +
                 static_cast<unsigned>(first) <
             static_cast<unsigned>(patch.sizes[axis]);
    };
    const int exists = int{inside(0, segment.image)} & int{inside(1, segment.depth)} &
                       int{inside(3, segment.left)};
    return {address, offset + segment.shared, segment.rows,
            (tile.at[2] * patch.steps[2]) + segment.top,
            exists != 0 ? static_cast<unsigned>(patch.sizes[2]) : 0};
  }

  template <class Copy>
  COHORT_DEVICE void for_each_segment(const Patch& patch, int offset, const PatchIndex& tile,
                                      const Copy& copy) const {
    COHORT_NO_UNROLL
    for (int index = thread_index(); index < patch.segments; index += threads_) {
      copy(column_of(patch, offset, tile, index));
    }
  }

  /// Stores the prefetched rows, and advances `column` past them.
  template <int most_rows>
  COHORT_DEVICE static void place_early(const Patch& patch, const EarlyRows<most_rows>& early,
                                        Column& column) {
    COHORT_UNROLL
    for (int y = 0; y < most_rows; ++y, column.shared += patch.pitches[2]) {
      if (y < column.rows) shared_store(column.shared, early.rows[y]);
    }
    column.address += std::uint64_t{most_rows} * static_cast<unsigned>(patch.strides[2]);
    column.rows -= most_rows;
    column.top += most_rows;
  }

  template <class Piece>
  COHORT_DEVICE static void load_column(const Patch& patch, Column from) {
    const auto row_stride = static_cast<unsigned>(patch.strides[2]);
    if constexpr (has_tma) {
      COHORT_NO_UNROLL
      for (int top = 0; top < from.rows; top += 3) {
        COHORT_UNROLL
        for (int y = top; y < top + 3;
             ++y, from.address += row_stride, from.shared += patch.pitches[2]) {
          if (y > top && y >= from.rows) continue;
          cp_async(from.shared, reinterpret_cast<const Piece*>(from.address), from.has(y));
        }
      }
    } else {
      COHORT_NO_UNROLL
      for (int top = 0; top < from.rows; top += patch_batch) {
        Piece pieces[patch_batch]{};
        COHORT_UNROLL
        for (int y = 0; y < patch_batch; ++y, from.address += row_stride) {
          if (top + y >= from.rows || !from.has(top + y)) continue;
          pieces[y] = global_load(reinterpret_cast<const Piece*>(from.address));
        }
        COHORT_UNROLL
        for (int y = 0; y < patch_batch; ++y, from.shared += patch.pitches[2]) {
          if (top + y < from.rows) shared_store(from.shared, pieces[y]);
        }
      }
    }
  }

  template <class Piece>
  COHORT_DEVICE static void store_column(const Patch& patch, Column to) {
    const auto row_stride = static_cast<unsigned>(patch.strides[2]);
    Piece pieces[patch_batch];
    COHORT_UNROLL
    for (int y = 0; y < patch_batch; ++y)
      pieces[y] = shared_load<Piece>(to.shared + (y * patch.pitches[2]));
    const int rows = static_cast<int>(to.image_rows) - to.top;
    COHORT_UNROLL
    for (int y = 0; y < patch_batch; ++y, to.address += row_stride) {
      if (y < rows) global_store(reinterpret_cast<Piece*>(to.address), pieces[y]);
    }
  }

  int threads_;
};

}  // namespace cohort::detail
