// What the three directions share in choosing a configuration and a merge factor.
#pragma once

#include <type_traits>

#include "cohort/core/half.hpp"
#include "cohort/op/choose_config.hpp"
#include "cohort/op/conv/geometry.hpp"

namespace cohort::detail {

/// Whether a type and layout have a kernel for this configuration.
template <class T, ImageLayout layout>
constexpr bool has_kernel(const Config& config) {
  static_assert(std::is_same_v<T, f16> || std::is_same_v<T, bf16> || std::is_same_v<T, float>,
                "a convolution takes cohort::f16, cohort::bf16 or float");
  return config.loader == Loader::element || (sizeof(T) == 2 && layout != ImageLayout::ngchw);
}

template <ImageLayout layout>
constexpr bool assumes_fused(const Config& config) {
  return layout == ImageLayout::nhwgc && config.loader == Loader::box;
}

/// The rule that keeps a fast loader from gathering an image, or null.
template <class T, ImageLayout layout>
const char* broken_gather_rule(const Config& config, const ImageGeometry& image, int merge,
                               int images) {
  if (!has_kernel<T, layout>(config)) return "a 16-bit type with its channels last";
  if (!image.has_chunks<T>(merge)) return "merged channels in aligned runs of 16 bytes";
  if (assumes_fused<layout>(config) && !image.is_fused(merge))
    return "no gap between merged groups";
  return image.is_near<T>(merge, images) ? nullptr
                                         : "the images under a tile to span less than 2 GiB";
}

inline Status refuse_loader(const Config& config, const char* rule) {
  if (rule == nullptr) return {};
  return invalid("config.loader = ", name(config.loader), ": it needs ", rule);
}

struct MergeChoice {
  int merge;
  double clocks;
};

/// The divisor of the group count with the least `clocks(merge)`, unless one is pinned.
template <class Clocks>
MergeChoice choose_merge(const ConvGeometry& conv, int pinned, const Clocks& clocks) {
  if (pinned != 0) return {pinned, clocks(pinned)};
  // Beyond a K step's worth of channels, merging only adds products with zero.
  const int narrow = lesser(conv.large.channels, conv.small.channels);
  const int wide = greater(conv.large.channels, conv.small.channels);
  const auto limit = lesser<std::int64_t>(greater(64 / narrow, 8), max_extent / wide / conv.taps());
  MergeChoice best{1, clocks(1)};
  for (int merge = 2; merge <= lesser<std::int64_t>(limit, conv.groups); ++merge) {
    if (conv.groups % merge != 0) continue;
    if (const double time = clocks(merge); time < best.clocks) best = {merge, time};
  }
  return best;
}

}  // namespace cohort::detail
