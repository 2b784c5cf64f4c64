// The convolution that the fast kernels run in place of a caller's, on copies of its tensors.
#pragma once

#include <cstdint>
#include <numeric>

#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/algorithm/restaged/merged_pixels.hpp"

namespace cohort::detail {

/// How a pixel's channels come to fill whole chunks.
enum class Padding : std::uint8_t {
  groups,    ///< More groups, which keeps narrow ones narrow.
  channels,  ///< More channels in each group.
  fold,      ///< The same, once the taps along the width have become channels of the input.
  /// The same with only the pixels of one stride, so the copy repeats none. The taps then fill up
  /// whole strides, which backward-weight alone can afford, as it crops them.
  stride,
  /// Nothing is copied: a few adjacent pixels of a 1x1 layer are merged groups with one filter.
  pixels,
};

/// What runs on the copies.
enum class Inner : std::uint8_t { halo, depthwise, implicit_gemm };

/// Whether each channel of an image is one contiguous run of pixels.
inline bool has_planes(const ImageGeometry& image) {
  std::int64_t packed = 1;
  for (int i = spatial_axes - 1; i >= 0; packed *= image.sizes[i--]) {
    if (image.sizes[i] > 1 && image.spatial_strides()[i] != packed) return false;
  }
  return packed > 1;
}

/// Whether an image is channels-last, with all groups' channels end to end in aligned chunks.
inline bool has_whole_chunks(const ImageGeometry& image, int groups, int element_bytes) {
  return image.is_fused(groups) && image.has_chunks(groups, element_bytes);
}

struct Restaging {
  static constexpr int most_folded_channels = 4;

  /// The pointers of copies are null until the launch.
  ConvCall call{};
  int element_bytes = 0;
  bool folds = false;
  SlidingAxis fold{1, 1, 1, 0};  ///< Gives the input's pixels that make up one of the copy.
  bool merges_pixels = false;
  bool copies_input = false;
  bool copies_output = false;
  bool copies_filter = false;
  bool is_possible = false;

  Restaging() = default;

  /// Implicit GEMM can store anywhere, so its result is copied only from planes, and only if
  /// `may_copy_result`. The others need both images aligned.
  Restaging(const ConvCall& given, int bytes, Padding padding, Inner inner, bool may_copy_result)
      : call(given),
        element_bytes(bytes),
        folds(padding == Padding::fold || padding == Padding::stride) {
    const int chunk_values = chunk_bytes / bytes;
    const ConvGeometry& from = given.conv;
    if (padding == Padding::pixels) {
      is_possible = merges_pixels = inner == Inner::implicit_gemm && merge_pixels(call, bytes);
      return;
    }
    if (!applies(given, padding)) return;
    ConvGeometry& conv = call.conv;
    const auto is_free = [&](const ImageGeometry& image, ConvDirection written_in) {
      return inner == Inner::implicit_gemm && given.direction == written_in &&
             !(may_copy_result && has_planes(image) &&
               from.groups * image.channels >= chunk_values);
    };
    const bool frees_input = !folds && is_free(from.input, ConvDirection::backward_data);
    const bool frees_output = is_free(from.output, ConvDirection::forward);

    if (padding == Padding::groups) {
      const int common =
          std::gcd(frees_input ? 0 : from.input.channels, frees_output ? 0 : from.output.channels);
      conv.groups = round_up(from.groups, chunk_values / std::gcd(common, chunk_values));
      if (conv.groups != from.groups && (frees_input || frees_output || from.groups == 1)) return;
    }
    const bool has_view = !folds || fold_width(padding);
    const auto restage = [&](ImageGeometry& image, bool is_view) {
      const int channels = image.channels;
      if (padding != Padding::groups) image.channels = round_up(channels, chunk_values);
      if (is_view && image.channels == channels && conv.groups == from.groups &&
          is_ready(image, inner)) {
        return false;
      }
      pack(image);
      return true;
    };
    copies_input = !frees_input && restage(conv.input, has_view);
    copies_output = !frees_output && restage(conv.output, true);
    copies_filter = folds || conv.groups != from.groups ||
                    conv.input.channels != from.input.channels ||
                    conv.output.channels != from.output.channels;
    if (copies_filter) pack_filter();
    // Without padding, this is Padding::groups again.
    is_possible = (copies_filter || padding == Padding::groups) && fits_ints() &&
                  (!copies_input || folds || can_move(from.input)) &&
                  (!copies_output || can_move(from.output));
  }

 private:
  /// Whether the inner kernels take an image of `call` as it is.
  [[nodiscard]] bool is_ready(const ImageGeometry& image, Inner inner) const {
    const int groups = call.conv.groups;
    if (has_whole_chunks(image, groups, element_bytes)) return true;
    if (inner == Inner::halo) return !image.is_fused(groups) && image.has_near_groups(groups);
    return inner == Inner::implicit_gemm && element_bytes == 2 &&
           image.has_chunks(1, element_bytes);
  }

  static bool applies(const ConvCall& given, Padding padding) {
    const ConvGeometry& conv = given.conv;
    const int taps = fold_of(conv.axes[2], padding).filter;
    const double widest = max<double>(conv.input.channels * taps, conv.output.channels);
    if ((widest + chunk_bytes) * max(conv.groups + chunk_bytes, conv.taps()) > max_extent)
      return false;
    // Unless patches tile the row, a folded dx would have to be added up from rounded parts.
    const SlidingAxis patch{taps, taps, 1, 0};
    const bool has_patches =
        conv.axes[2] == patch && conv.input.sizes[2] == std::int64_t{taps} * conv.output.sizes[2];
    const SlidingAxis& width = conv.axes[2];
    if (padding == Padding::stride && (given.direction != ConvDirection::backward_weight ||
                                       width.dilation != 1 || width.filter <= width.stride)) {
      return false;
    }
    return padding == Padding::groups || padding == Padding::channels ||
           (taps > 1 && conv.input.channels <= most_folded_channels &&
            (has_patches || given.direction != ConvDirection::backward_data) &&
            static_cast<double>(conv.batch) * conv.input.sizes[0] * conv.input.sizes[1] *
                    (1.0 * conv.output.sizes[2] + width.filter) <=
                max_extent);
  }

  static SlidingAxis fold_of(const SlidingAxis& width, Padding padding) {
    if (padding == Padding::stride) return {width.stride, width.stride, 1, width.pad};
    return padding == Padding::fold ? width : SlidingAxis{1, 1, 1, 0};
  }

  /// With other strides, a copy would waste most of each line of memory that it touches.
  [[nodiscard]] static bool can_move(const ImageGeometry& image) {
    return has_planes(image) || image.channel_step() <= 1;
  }

  /// Returns whether the folded input is a view of the caller's, as a patch embedding's is.
  bool fold_width(Padding padding) {
    ConvGeometry& conv = call.conv;
    ImageGeometry& input = conv.input;
    fold = fold_of(conv.axes[2], padding);
    const int taps = ceil_div(conv.axes[2].filter, fold.filter);
    const int width = conv.output.sizes[2] + taps - 1;
    const bool is_view = conv.groups == 1 && fold.pad == 0 && fold.dilation == 1 &&
                         (std::int64_t{width - 1} * fold.stride) + fold.filter <= input.sizes[2] &&
                         input.strides.width == input.channels &&
                         (input.channels == 1 || input.strides.channel == 1);
    conv.axes[2] = {taps, 1, 1, 0};
    input.channels *= fold.filter;
    input.sizes[2] = width;
    input.strides.channel = 1;
    input.strides.width = is_view && width > 1 ? input.strides.width * fold.stride : 0;
    return is_view;
  }

  /// Gives packed strides from the fastest axis on, and 0 to an axis of size 1.
  struct Packer {
    std::int64_t passed = 1;

    std::int64_t operator()(int size) {
      const std::int64_t stride = size == 1 ? 0 : passed;
      passed *= size;
      return stride;
    }
  };

  void pack(ImageGeometry& image) const {
    Packer next;
    image.data = nullptr;
    image.strides.channel = next(image.channels);
    image.strides.group = next(call.conv.groups);
    image.strides.width = next(image.sizes[2]);
    image.strides.height = next(image.sizes[1]);
    image.strides.depth = next(image.sizes[0]);
    image.strides.batch = next(call.conv.batch);
  }

  void pack_filter() {
    ConvGeometry& conv = call.conv;
    Packer next;
    conv.filter = nullptr;
    conv.input.filter_stride = next(conv.input.channels);
    for (int i = spatial_axes - 1; i >= 0; --i) conv.filter_strides[i] = next(conv.axes[i].filter);
    conv.output.filter_stride = next(conv.output.channels);
    conv.filter_group_stride = next(conv.groups);
  }

  /// The copying kernels count chunks and weights with an int.
  [[nodiscard]] bool fits_ints() const {
    const ConvGeometry& conv = call.conv;
    return max(conv.values(conv.input), conv.values(conv.output)) * element_bytes / chunk_bytes <=
               max_extent &&
           conv.weights() <= max_extent;
  }
};

}  // namespace cohort::detail
