// What a caller says about a grouped convolution. Plain C++: it needs no GPU compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cohort/core/config.hpp"
#include "cohort/core/image_strides.hpp"
#include "cohort/core/position.hpp"

namespace cohort {

/// One spatial axis. The default stands for an axis that the problem does not have.
struct ConvAxis {
  std::int64_t size = 1;  ///< Of x.
  std::int64_t filter = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_before = 0;
  std::int64_t pad_after = 0;
  /// Lengthens y at its end. Only for a transposed convolution, and below stride or dilation.
  std::int64_t output_padding = 0;
};

/// A 1D problem sets `width`, a 2D problem also `height`, a 3D problem also `depth`.
struct ConvShape {
  std::int64_t batch = 1;
  std::int64_t groups = 1;
  std::int64_t in_channels = 1;   ///< C: x's channels in each group.
  std::int64_t out_channels = 1;  ///< K: y's channels in each group.
  ConvAxis depth{};
  ConvAxis height{};
  ConvAxis width{};
  /// As PyTorch's conv_transpose: x is spread out by the stride, and the padding crops y.
  bool transposed = false;
};

/// y's size along one of a valid shape's axes.
constexpr std::int64_t output_size(const ConvShape& shape, const ConvAxis& axis) {
  const std::int64_t reach = (axis.dilation * (axis.filter - 1)) + 1;
  const std::int64_t padding = axis.pad_before + axis.pad_after;
  return shape.transposed ? ((axis.size - 1) * axis.stride) + reach - padding + axis.output_padding
                          : ((axis.size + padding - reach) / axis.stride) + 1;
}

/// Axes from slowest to fastest. Each name also stands for its 1D and 3D kin.
enum class ImageLayout : std::uint8_t {
  nhwgc,  ///< Channels last.
  gnhwc,  ///< One channels-last tensor for each group.
  ngchw,  ///< PyTorch's default.
};

/// In a transposed convolution K and C trade places, as they do in PyTorch.
enum class FilterLayout : std::uint8_t { gkyxc, gkcyx };

constexpr const char* name(ImageLayout layout) {
  constexpr const char* names[] = {"NHWGC", "GNHWC", "NGCHW"};
  return names[static_cast<int>(layout)];
}

struct FilterStrides {
  std::int64_t group = 0;
  std::int64_t out_channel = 0;
  std::int64_t in_channel = 0;
  std::int64_t depth = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

/// Without strides, the tensor is packed in the operator's layout.
template <class T>
struct Image {
  T* data = nullptr;
  std::optional<ImageStrides> strides = std::nullopt;
};

/// Without strides, the tensor is packed in `layout`.
template <class T>
struct Filter {
  T* data = nullptr;
  FilterLayout layout = FilterLayout::gkyxc;
  std::optional<FilterStrides> strides = std::nullopt;
};

namespace detail {

/// What a plan keeps for a call that reuses it.
struct ConvChoice {
  std::uint64_t problem = 0;
  int algorithm = 0;
  unsigned char kernel[76] = {};
};

}  // namespace detail

/// How a convolution will run on the current device.
struct ConvPlan {
  const char* algorithm;
  Config config;
  int num_groups_to_merge;
  int splits;
  std::size_t workspace_bytes;
  detail::ConvChoice choice{};
};

// The layout selects the kernels, which is why it is a template argument. Any strides give the
// right result under any layout; those that follow its order give the speed.

/// y = conv(x, w). `Result` is T or float.
template <class T, ImageLayout layout = ImageLayout::nhwgc, class Result = T>
struct ConvForward {
  ConvShape shape;
  Image<const T> x;
  Filter<const T> w;
  Image<Result> y;
  /// How many groups share a tile. It must divide shape.groups; 0 lets cohort choose.
  int num_groups_to_merge = 0;
  /// Lets sm_90's tensor cores round float operands to 11 bits.
  bool allow_tf32 = false;
  /// Optional: what `plan` gave for this problem, which spares the call its search for a kernel.
  const ConvPlan* plan = nullptr;
  /// The workspace is as the last call with this plan, these weights and this type of epilogue
  /// left it, so the weights need not be packed again.
  bool reuses_packed_weights = false;
};

/// The gradient of x, from that of y. Every element of dx is written.
template <class T, ImageLayout layout = ImageLayout::nhwgc>
struct ConvBackwardData {
  ConvShape shape;
  Image<const T> dy;
  Filter<const T> w;
  Image<T> dx;
  int num_groups_to_merge = 0;
  bool allow_tf32 = false;
  const ConvPlan* plan = nullptr;
  bool reuses_packed_weights = false;
};

/// The gradient of w, from x and the gradient of y. `Gradient` is T or float.
template <class T, ImageLayout layout = ImageLayout::nhwgc, class Gradient = T>
struct ConvBackwardWeight {
  ConvShape shape;
  Image<const T> x;
  Image<const T> dy;
  Filter<Gradient> dw;
  int num_groups_to_merge = 0;
  /// The most parts that the sum over pixels is split into; 0 lets cohort choose.
  int splits = 0;
  bool allow_tf32 = false;
  const ConvPlan* plan = nullptr;
};

}  // namespace cohort
