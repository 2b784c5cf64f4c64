#pragma once

#include <cstdint>

#include "cohort/tile/view/restaged_image.hpp"

namespace cohort::detail {

/// Moves an image to its channels-last copy, or back, where nothing needs
/// transposing. A thread takes one chunk of the copy, in pieces of `unit` channels. It does so in
/// several images, as finding the pieces costs more than moving them.
template <class Bits, bool to_copy>
struct RepackImage {
  using Params = RestagedImage;

  static constexpr int threads = 256;
  static constexpr int shared_bytes = 0;
  static constexpr int images = 4;

  COHORT_DEVICE static void run(const Params& params) {
    const auto [pixel, chunk] =
        params.pixel_chunks.split((block_index() * threads) + thread_index());
    const auto [set, in_image] = params.image_pixels.split(pixel);
    if (set >= ceil_div(params.batch, images)) return;
    const Place place{set * images, in_image, chunk};
    params.with_unit<chunk_values>([&](auto unit) { move<decltype(unit)::value>(params, place); });
  }

 private:
  static constexpr int chunk_values = chunk_elements<Bits>;

  struct Place {
    int first_image;
    int pixel;
    int chunk;
  };

  template <int unit>
  COHORT_DEVICE static void move(const Params& params, const Place& at) {
    constexpr int count = chunk_values / unit;
    using Piece = Vector<Bits, unit>;
    using Pieces = Vector<Piece, count>;
    const ImageStrides& strides = params.strides;
    const auto [row, across] = params.copy_sizes[2].split(at.pixel);
    const auto [deep, down] = params.copy_sizes[1].split(row);
    const std::int64_t line = (deep * strides.depth) + (down * strides.height);
    const int left = (across * params.fold.stride) - params.fold.pad;
    std::int64_t offsets[count];
    Pieces masks;
    COHORT_UNROLL
    for (int j = 0; j < count; ++j) {
      const auto [group, place] =
          params.copy_channels.split((at.chunk * chunk_values) + (j * unit));
      const auto [tap, channel] = params.channels.split(place);
      const int column = left + (min(tap, params.fold.filter - 1) * params.fold.dilation);
      const bool is_real =
          group < params.groups && tap < params.fold.filter && column >= 0 && column < params.width;
      // Padding loads the image's first piece, as a branch would wait for each load in turn.
      offsets[j] = is_real ? line + (column * strides.width) + (group * strides.group) +
                                 (channel * strides.channel)
                           : 0;
      COHORT_UNROLL
      for (int i = 0; i < unit; ++i) masks[j][i] = is_real ? static_cast<Bits>(~0U) : Bits{};
    }

    const auto image_of = [&](int n) { return min(at.first_image + n, params.batch - 1); };
    const auto piece = [&](int n, int j) {
      return reinterpret_cast<Piece*>(static_cast<Bits*>(params.image) +
                                      (image_of(n) * strides.batch) + offsets[j]);
    };
    const auto copy = [&](int n) {
      const int pixel = (image_of(n) * params.image_pixels.divisor()) + at.pixel;
      return params.copy + (pixel * params.pixel_chunks.divisor()) + at.chunk;
    };
    Pieces pieces[images];
    COHORT_UNROLL
    for (int n = 0; n < images; ++n) {
      if constexpr (to_copy) {
        COHORT_UNROLL
        for (int j = 0; j < count; ++j) pieces[n][j] = global_load(piece(n, j));
      } else {
        pieces[n] = bit_cast<Pieces>(global_load(copy(n)));
      }
    }
    COHORT_UNROLL
    for (int n = 0; n < images; ++n) {
      if (at.first_image + n >= params.batch) break;
      if constexpr (to_copy) {
        auto words = bit_cast<Chunk>(pieces[n]);
        COHORT_UNROLL
        for (int i = 0; i < 4; ++i) words[i] &= bit_cast<Chunk>(masks)[i];
        global_store(copy(n), words);
      } else {
        COHORT_UNROLL
        for (int j = 0; j < count; ++j) {
          if (masks[j][0] != 0) global_store(piece(n, j), pieces[n][j]);
        }
      }
    }
  }
};

}  // namespace cohort::detail
