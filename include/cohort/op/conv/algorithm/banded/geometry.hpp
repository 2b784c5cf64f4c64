// How the banded kernels cut a convolution into tiles, and lay one out in shared memory.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cohort/arch/wave_atom.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/tile/view/banded.hpp"
#include "cohort/tile/view/tap_axis.hpp"

namespace cohort::detail {

/// Of a tile of results, or in backward-weight of dy.
struct BandedExtents {
  int channels;
  int images;
  int rows;
  int columns;
};

class BandedGeometry {
 public:
  static constexpr int most_channels = 16;

  /// Below this many taps in a row, most of a band is zeros.
  static constexpr int least_width = 5;

  explicit BandedGeometry(const ConvCall& call)
      : conv_(call.conv),
        target_(call.device.target),
        is_mirrored_(call.direction == ConvDirection::backward_data),
        is_weight_(call.direction == ConvDirection::backward_weight) {}

  [[nodiscard]] bool is_possible(bool is_channels_last) const {
    // These keep every count, and every offset in a tile, within an int.
    constexpr int most_groups = 1 << 20;
    constexpr int longest_filter = 1 << 10;
    const auto& [depth, height, width] = conv_.axes;
    if (conv_.batch == 0 || conv_.groups > most_groups || width.filter < least_width ||
        depth.filter != 1 || depth.pad != 0 || (is_weight_ && filter_lines() > banded_lines)) {
      return false;
    }
    for (const SlidingAxis& axis : {height, width}) {
      if (axis.stride != 1 || axis.dilation != 1 || axis.filter > longest_filter) return false;
    }
    const double filter_span = (1.0 * most_channels * conv_.filter_group_stride) +
                               (1.0 * conv_.filter_strides[1] * height.filter) +
                               (1.0 * conv_.filter_strides[2] * (width.filter + 8));
    return filter_span <= farthest && takes(conv_.input, is_channels_last) &&
           takes(conv_.output, is_channels_last);
  }

  /// How many images a tile may have.
  [[nodiscard]] int near_images() const {
    const std::int64_t stride = max(conv_.input.strides.batch, conv_.output.strides.batch);
    return static_cast<int>(min<std::int64_t>(conv_.batch, 1 + (farthest / (stride + 1))));
  }

  [[nodiscard]] bool is_weight() const { return is_weight_; }
  [[nodiscard]] int height() const { return result().sizes[1]; }
  [[nodiscard]] int width() const { return result().sizes[2]; }
  [[nodiscard]] int step_values() const { return atom_chunks(target_) * chunk_bytes / 2; }

  [[nodiscard]] int filter_lines() const {
    return conv_.axes[1].filter * ceil_div(conv_.axes[2].filter, banded_side);
  }

  /// 1, 2 or 4.
  [[nodiscard]] int atoms() const {
    const int needed = ceil_div(filter_lines(), banded_side);
    return is_weight_ && needed <= 2 ? needed : most_banded_atoms;
  }

  [[nodiscard]] int band_rows(const BandedExtents& tile) const {
    return is_weight_ ? tile.images * tile.rows : conv_.axes[1].filter;
  }

  [[nodiscard]] int steps(const BandedExtents& tile) const {
    return ceil_div(band_width(tile) + banded_side - 1, step_values());
  }

  [[nodiscard]] int patch_values(const BandedExtents& tile) const {
    return tile.images * patch_rows(tile) * patch_columns(tile);
  }

  /// At most so many of a patch's are not padding.
  [[nodiscard]] int source_pixels(const BandedExtents& tile) const {
    const auto& sizes = (is_mirrored_ ? conv_.output : conv_.input).sizes;
    return tile.images * min(patch_rows(tile), sizes[1]) * min(patch_columns(tile), sizes[2]);
  }

  [[nodiscard]] int tiles(const BandedExtents& tile) const {
    return ceil_div(conv_.batch, tile.images) * ceil_div(height(), tile.rows) *
           ceil_div(width(), tile.columns);
  }

  [[nodiscard]] int channel_blocks(const BandedExtents& tile) const {
    return ceil_div(conv_.groups, tile.channels);
  }

  /// The patches come first, then the bands, and in backward-weight the totals.
  [[nodiscard]] int totals_offset(const BandedExtents& tile) const {
    return tile.channels * (patch_pitch(tile) + band_pitch(tile));
  }

  [[nodiscard]] int shared_bytes(const BandedExtents& tile) const {
    const int totals = is_weight_ ? atoms() * banded_side * banded_line_bytes : 0;
    return totals_offset(tile) + (tile.channels * totals);
  }

  [[nodiscard]] BandedConv describe(const BandedExtents& tile, int splits) const {
    const auto planes = [](int first, int pitch, int row_pitch, int rows, int columns) {
      return SharedPlanes{first,
                          pitch,
                          row_pitch,
                          FastDivisor(rows),
                          FastDivisor(columns),
                          FastDivisor(ceil_div(columns, 8))};
    };
    const auto pad = [&](int axis) {
      const SlidingAxis& along = conv_.axes[axis];
      return is_mirrored_ ? along.filter - 1 - along.pad : along.pad;
    };
    return {.source = image(is_mirrored_ ? conv_.output : conv_.input),
            .result = image(result()),
            .patch = planes(0, patch_pitch(tile), patch_row_pitch(tile), patch_rows(tile),
                            patch_columns(tile)),
            .bands = planes((tile.channels * patch_pitch(tile)) + band_margin, band_pitch(tile),
                            2 * steps(tile) * step_values(),
                            is_weight_ ? tile.rows : conv_.axes[1].filter, band_width(tile)),
            .bands_end = shared_bytes(tile),
            .steps = steps(tile),
            .top_pad = pad(1),
            .left_pad = pad(2),
            .batch = conv_.batch,
            .channels = conv_.groups,
            .pairs = FastDivisor(tile.channels / 2),
            .channel_blocks = FastDivisor(channel_blocks(tile)),
            .splits = splits,
            .tiles = tiles(tile),
            .tile_images = tile.images,
            .tile_rows = FastDivisor(tile.rows),
            .tile_columns = tile.columns,
            .row_tiles = FastDivisor(ceil_div(height(), tile.rows)),
            .column_tiles = FastDivisor(ceil_div(width(), tile.columns))};
  }

  [[nodiscard]] BandedImage filter() const {
    const auto [first, strides] = walked_filter(conv_, 2, is_mirrored_);
    const auto origin = static_cast<const char*>(first) - static_cast<const char*>(conv_.filter);
    return {.data = conv_.filter,
            .channel_stride = 2 * conv_.filter_group_stride,
            .origin = static_cast<int>(origin),
            .row_stride = static_cast<int>(2 * strides[1]),
            .column_stride = static_cast<int>(2 * strides[2]),
            .height = conv_.axes[1].filter,
            .width = conv_.axes[2].filter};
  }

 private:
  /// In values. A tile's images may span as much again.
  static constexpr std::int64_t farthest = 1 << 28;

  static int odd_chunks(int bytes) { return (ceil_div(bytes, chunk_bytes) | 1) * chunk_bytes; }

  [[nodiscard]] const ImageGeometry& result() const {
    return is_mirrored_ ? conv_.input : conv_.output;
  }

  [[nodiscard]] bool takes(const ImageGeometry& image, bool is_channels_last) const {
    const ImageStrides& strides = image.strides;
    // A patch may reach this far past the larger image.
    const auto reach = [&](int axis) {
      const SlidingAxis& along = conv_.axes[axis];
      const double size = max(conv_.input.sizes[axis], conv_.output.sizes[axis]);
      return (2 * size) + along.filter + along.pad + (4 * banded_side);
    };
    const double span = (1.0 * most_channels * strides.group) + (reach(1) * strides.height) +
                        (reach(2) * strides.width);
    if (image.channels != 1 || image.sizes[0] != 1 ||
        std::max({span, reach(1), reach(2), 1.0 * conv_.batch * image.pixels()}) > farthest) {
      return false;
    }
    if (!is_channels_last) return strides.width <= 1;
    return strides.group == 1 && is_aligned(image.data, 4) &&
           (conv_.groups | strides.batch | strides.height | strides.width) % 2 == 0;
  }

  [[nodiscard]] int band_width(const BandedExtents& tile) const {
    return is_weight_ ? tile.columns : conv_.axes[2].filter;
  }

  [[nodiscard]] int band_pitch(const BandedExtents& tile) const {
    // The last pair of taps is read together with the word after it.
    return odd_chunks(band_margin + (2 * band_rows(tile) * steps(tile) * step_values()) + 4);
  }

  [[nodiscard]] int patch_rows(const BandedExtents& tile) const {
    return tile.rows + conv_.axes[1].filter - 1;
  }

  [[nodiscard]] int patch_columns(const BandedExtents& tile) const {
    const int results = is_weight_ ? conv_.axes[2].filter : tile.columns;
    return (steps(tile) * step_values()) + round_up(results, banded_side) - banded_side;
  }

  [[nodiscard]] int patch_row_pitch(const BandedExtents& tile) const {
    return odd_chunks(2 * patch_columns(tile));
  }

  [[nodiscard]] int patch_pitch(const BandedExtents& tile) const {
    const int sums = is_weight_ ? 0 : banded_lines * banded_line_bytes;
    return odd_chunks(max(tile.images * patch_rows(tile) * patch_row_pitch(tile), sums));
  }

  static BandedImage image(const ImageGeometry& of) {
    return {.data = of.data,
            .batch_stride = 2 * of.strides.batch,
            .channel_stride = 2 * of.strides.group,
            .row_stride = static_cast<int>(2 * of.strides.height),
            .column_stride = static_cast<int>(2 * of.strides.width),
            .height = of.sizes[1],
            .width = of.sizes[2]};
  }

  const ConvGeometry& conv_;
  Target target_;
  bool is_mirrored_;
  bool is_weight_;
};

}  // namespace cohort::detail
