// What the three directions share in choosing a configuration and a merge factor.
#pragma once

#include <type_traits>

#include "cohort/core/half.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/geometry.hpp"

namespace cohort::detail {

/// Whether a type and layout have a kernel for this configuration. float is bound by arithmetic, so
/// small tiles serve it.
template <class T, ImageLayout layout>
constexpr bool has_kernel(const Config& config) {
  if (config.loader == Loader::element) return true;
  if (sizeof(T) == 2) return layout != ImageLayout::ngchw;
  const int area = config.tile_m * config.tile_n;
  return layout == ImageLayout::nhwgc &&
         (area == 128 * 64 ||
          (config.target == Target::sm_90 && config.tile_m == 128 && config.tile_n == 128));
}

/// What is compiled for a configuration. Split TF32 takes its shared memory from the stages.
template <class T>
constexpr Config kernel_config(Config config) {
  if (sizeof(T) == 2 || !fits_split_tf32(config)) return config;
  const int stage_bytes = (config.tile_m + config.tile_n) * step_bytes;
  config.stages = max(config.stages - ceil_div(split_tf32_bytes(config), stage_bytes), 2);
  return config;
}

template <ImageLayout layout>
constexpr bool assumes_fused(const Config& config) {
  return layout == ImageLayout::nhwgc && config.loader == Loader::box;
}

/// The rule that keeps a fast loader from gathering an image, or null.
template <class T, ImageLayout layout>
const char* broken_gather_rule(const Config& config, const ImageGeometry& image, int merge,
                               int images) {
  if (!has_kernel<T, layout>(config)) return "channels last, and for float NHWGC and a small tile";
  if (!image.has_chunks(merge, sizeof(T))) return "merged channels in aligned vectors of 16 bytes";
  if (assumes_fused<layout>(config) && !image.is_fused(merge))
    return "no gap between merged groups";
  return image.is_near<T>(merge, images) ? nullptr
                                         : "the images under a tile to span less than 2 GiB";
}

inline Status refuse_loader(const Config& config, const char* rule) {
  if (rule == nullptr) return {};
  return invalid("config.loader = ", name(config.loader), ": it needs ", rule);
}

/// How much longer a K step of T takes on the matrix unit than one of 16 bits.
template <class T>
double product_cost(const ConvCall& call) {
  if (sizeof(T) == 2) return 1;
  if (call.device.target != Target::sm_90) return 5;
  return call.allows_tf32 ? 2 : 4;
}

/// TMA gathers whole K steps of one tap. Filling a tap's channels up to these wastes products and
/// loads, so it beats gathering by threads only from some share on.
inline bool fills_steps(int channels, double least_share) {
  return channels >= least_share * round_up(channels, step_elements<f16>);
}

struct MergeChoice {
  int merge;
  double clocks;
};

/// The merge factors that a call chooses from.
class MergeFactors {
 public:
  MergeFactors(const ConvGeometry& conv, int pinned) : groups_(conv.groups), pinned_(pinned) {
    const int narrow = min(conv.input.channels, conv.output.channels);
    const int wide = max(conv.input.channels, conv.output.channels);
    largest_ = static_cast<int>(min<std::int64_t>(max_extent / wide / conv.taps(), groups_));
    factors_[count_++] = pinned != 0 ? pinned : 1;
    if (pinned != 0) return;
    // Beyond a K step's worth of channels, merging only adds products with zero.
    const int limit = min(max(most / narrow, 8), largest_);
    for (int merge = 2; merge <= limit; ++merge) {
      if (groups_ % merge == 0) factors_[count_++] = merge;
    }
  }

  /// Whether a tuning may choose it. A pinned factor is the caller's to keep.
  [[nodiscard]] bool allow(int merge) const {
    if (pinned_ != 0) return merge == pinned_;
    return merge >= 1 && merge <= largest_ && groups_ % merge == 0;
  }

  /// The one with the least `clocks(merge)`.
  template <class Clocks>
  [[nodiscard]] MergeChoice fastest(const Clocks& clocks) const {
    MergeChoice best{factors_[0], unfit};
    for (int i = 0; i < count_; ++i) {
      if (const double time = clocks(factors_[i]); time < best.clocks) best = {factors_[i], time};
    }
    return best;
  }

 private:
  static constexpr int most = 64;

  int groups_;
  int pinned_;
  int largest_;
  int count_ = 0;
  int factors_[most]{};
};

}  // namespace cohort::detail
