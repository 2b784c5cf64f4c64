// Enqueues the moves between a caller's tensors and their restaged copies.
#pragma once

#include <cstdint>

#include "cohort/kernel/conv/pad_filter.hpp"
#include "cohort/kernel/conv/repack_image.hpp"
#include "cohort/kernel/conv/transpose_image.hpp"
#include "cohort/op/conv/algorithm/restaged/geometry.hpp"
#include "cohort/runtime/launch.hpp"

namespace cohort::detail {

/// `Restaging::call` with its pointers, beside the caller's convolution.
class Copies {
 public:
  using Role = ImageGeometry ConvGeometry::*;
  static constexpr SlidingAxis unfolded{1, 1, 1, 0};

  Copies(const ConvGeometry& given, const ConvGeometry& restaged, Stream stream,
         SlidingAxis fold = unfolded)
      : given_(given), restaged_(restaged), fold_(fold), stream_(stream) {}

  template <class T, bool to_copy>
  Status move_image(Role role) const {
    const bool folds = fold_ != unfolded && role == &ConvGeometry::input;
    const ImageGeometry& image = given_.*role;
    RestagedImage params = describe(image, restaged_.*role, folds, chunk_elements<T>);
    const ImageStrides& strides = params.strides;
    const int chunks = params.pixel_chunks.divisor();
    if (!folds && has_planes(image)) {
      using Kernel = TransposeImage<Word<T>, to_copy>;
      params.unit =
          unit_of<T>(image, image.pixels() | strides.batch | strides.group | strides.channel);
      params.pixel_tiles = FastDivisor(ceil_div(chunks, Kernel::columns));
      const int tiles = ceil_div(params.pixels, Kernel::runs * params.unit);
      return launch<Kernel>(params, tiles * params.pixel_tiles.divisor(), stream_,
                            Kernel::tile_bytes(params.unit));
    }
    using Kernel = RepackImage<Word<T>, to_copy>;
    const std::int64_t steps = params.channels.divisor() | strides.batch | strides.group |
                               strides.depth | strides.height | strides.width;
    params.unit = strides.channel == 1 ? unit_of<T>(image, steps) : 1;
    const int threads =
        ceil_div(params.batch, Kernel::images) * params.image_pixels.divisor() * chunks;
    return launch<Kernel>(params, ceil_div(threads, Kernel::threads), stream_);
  }

  template <class Weight, bool to_copy>
  Status move_filter() const {
    using Kernel = PadFilter<Word<Weight>, to_copy>;
    const auto taps = [&](int axis) { return FastDivisor(restaged_.axes[axis].filter); };
    const auto& strides = given_.filter_strides;
    const auto count = static_cast<int>(restaged_.weights());
    return launch<Kernel>({.filter = const_cast<void*>(given_.filter),
                           .copy = const_cast<void*>(restaged_.filter),
                           .group_stride = given_.filter_group_stride,
                           .row_stride = given_.output.filter_stride,
                           .channel_stride = given_.input.filter_stride,
                           .tap_strides = {strides[0], strides[1], strides[2]},
                           .groups = given_.groups,
                           .rows = given_.output.channels,
                           .folded_taps = fold_.filter,
                           .width = given_.axes[2].filter,
                           .channels = FastDivisor(given_.input.channels),
                           .copy_rows = FastDivisor(restaged_.output.channels),
                           .copy_taps = {taps(0), taps(1), taps(2)},
                           .copy_channels = FastDivisor(restaged_.input.channels),
                           .count = count},
                          ceil_div(count, Kernel::threads), stream_);
  }

 private:
  /// The most values in one access. `steps` is the bitwise or of all that it must divide.
  template <class T>
  static int unit_of(const ImageGeometry& image, std::int64_t steps) {
    const std::uint64_t all = static_cast<std::uint64_t>(steps) | chunk_elements<T> |
                              (reinterpret_cast<std::uintptr_t>(image.data) / sizeof(T));
    return static_cast<int>(all & (0 - all));
  }

  [[nodiscard]] RestagedImage describe(const ImageGeometry& image, const ImageGeometry& copy,
                                       bool folds, int chunk_values) const {
    const auto size = [&](int axis) { return FastDivisor(copy.sizes[axis]); };
    const int pixel_values = restaged_.groups * copy.channels;
    RestagedImage params{.image = const_cast<void*>(image.data),
                         .copy = static_cast<Chunk*>(const_cast<void*>(copy.data)),
                         .strides = image.strides,
                         .batch = given_.batch,
                         .groups = given_.groups,
                         .width = image.sizes[2],
                         .channels = FastDivisor(image.channels),
                         .copy_channels = FastDivisor(copy.channels),
                         .copy_sizes = {size(0), size(1), size(2)},
                         .image_pixels = FastDivisor(copy.pixels()),
                         .pixel_chunks = FastDivisor(pixel_values / chunk_values),
                         .pixels = given_.batch * copy.pixels(),
                         .fold = folds ? fold_ : unfolded};
    // Groups that lie end to end in both are one group, whose pieces may be wider.
    if (copy.channels == image.channels && image.is_fused(given_.groups)) {
      params.strides.channel = image.channel_step();
      params.strides.group = 0;
      params.groups = 1;
      params.channels = FastDivisor(given_.groups * image.channels);
      params.copy_channels = FastDivisor(pixel_values);
    }
    return params;
  }

  const ConvGeometry& given_;
  const ConvGeometry& restaged_;
  SlidingAxis fold_;
  Stream stream_;
};

}  // namespace cohort::detail
