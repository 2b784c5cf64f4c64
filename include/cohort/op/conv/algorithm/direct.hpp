#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/kernel/conv/direct_data.hpp"
#include "cohort/kernel/conv/direct_weight.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"
#include "cohort/tile/view/tap_axis.hpp"

namespace cohort::detail {

/// The last is for backward-weight alone. In the other directions the staged kernels are faster.
inline constexpr SquareFilter direct_filters[] = {{1, 1}, {3, 1}, {5, 1}, {3, 2}, {5, 2}, {7, 1}};

/// For the commonest depthwise layers in NGCHW, on the vector unit. `Gradient` is the type of dw,
/// or void in the other directions.
template <class T, ImageLayout layout, class Gradient>
class DirectAlgorithm {
 public:
  explicit DirectAlgorithm(const ConvCall& call)
      : call_(call),
        conv_(call.conv),
        is_mirrored_(call.direction == ConvDirection::backward_data),
        source_(is_mirrored_ ? conv_.output : conv_.input),
        result_(call.result()) {
    if constexpr (has_kernels) {
      while (index_ < filter_count && !fits(filter())) ++index_;
      if (is_possible()) direct_ = describe();
    }
  }

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const {
    return has_kernels && call_.pinned_merge == 0 && is_possible() && has_few_blocks() &&
           workspace_layout().bytes() <= most_partial_bytes;
  }

  /// As the other depthwise kernels' are, with which it must compete.
  static constexpr bool has_halved_estimate = true;

  /// These kernels need no model: they were faster than the others on every layer that they take.
  [[nodiscard]] double estimate() const { return call_.against_restaging(call_.memory_clocks()); }
  [[nodiscard]] static bool ends_search() { return true; }

  /// Tuning entries cannot name these kernels.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  /// The tile's rows are its pixels, and its columns its channels.
  Status plan(ConvPlan& plan) const {
    const Target target = call_.device.target;
    const Config config{target,
                        2 * direct_.lanes.divisor() * direct_.band_rows,
                        direct_.block_channels,
                        direct_threads / wave_size(target),
                        1,
                        1,
                        Loader::vector,
                        filter().blocks_per_unit(is_weight)};
    plan = {"planar, direct", config, 1, is_weight ? splits() : 1, workspace_layout().bytes()};
    return {};
  }

  template <class Epilogue>
  Status launch(Workspace workspace, Stream stream, const Epilogue& epilogue) const {
    return with_index<direct_filters>(index_, [&](auto index) {
      constexpr std::size_t chosen = decltype(index)::value;
      if constexpr (has_kernels && chosen < filter_count) {
        return run<direct_filters[chosen]>(workspace, stream, epilogue);
      } else {
        return Status(StatusCode::runtime_error, "no direct planar kernel takes this problem");
      }
    });
  }

 private:
  static constexpr bool has_kernels = sizeof(T) == 2 && layout == ImageLayout::ngchw;
  static constexpr bool is_weight = !std::is_void_v<Gradient>;
  static constexpr std::size_t filter_count = std::size(direct_filters) - (is_weight ? 0 : 1);
  static constexpr std::size_t most_partial_bytes = 32 << 20;
  /// A thread spends instructions on a whole band, however few rows there are.
  static constexpr int least_rows = 4;

  [[nodiscard]] SquareFilter filter() const { return direct_filters[index_]; }

  [[nodiscard]] bool fits(const SquareFilter& square) const {
    const auto& [depth, height, width] = conv_.axes;
    return depth.filter == 1 && depth.pad == 0 &&
           height == SlidingAxis{square.size, square.stride, 1, height.pad} &&
           height.pad < square.size &&
           width == SlidingAxis{square.size, square.stride, 1, square.size / 2} &&
           (square.stride == 1 || !is_mirrored_);
  }

  /// Whether an image is one channel a group in rows of aligned words, and a block's planes with
  /// their padding span less than 2 GiB.
  [[nodiscard]] bool has_words(const ImageGeometry& image) const {
    const ImageStrides& strides = image.strides;
    const std::int64_t all = image.sizes[2] | strides.batch | strides.group | strides.height;
    const double span =
        (1.0 * min(conv_.groups, direct_threads) * strides.group) +
        ((2.0 * conv_.output.sizes[1] + conv_.input.sizes[1] + 64) * strides.height) +
        (2.0 * conv_.output.sizes[2]) + conv_.input.sizes[2];
    return image.channels == 1 && image.sizes[0] == 1 && strides.width == 1 && all % 2 == 0 &&
           is_aligned(image.data, 4) && span * sizeof(T) <= max_extent;
  }

  [[nodiscard]] bool is_possible() const {
    const auto [depth, height, width] = conv_.filter_strides;
    return index_ < filter_count && conv_.batch > 0 && result_.sizes[1] >= least_rows &&
           has_words(source_) && has_words(result_) && max(height, width) <= max_extent / 16;
  }

  /// AMD counts a grid's threads in 32 bits.
  [[nodiscard]] bool has_few_blocks() const {
    return 1.0 * direct_.pieces.divisor() * direct_.channel_blocks.divisor() * conv_.batch *
               direct_threads <=
           max_extent;
  }

  [[nodiscard]] DirectConv describe() const {
    const auto stack = [](const ImageGeometry& image) {
      const ImageStrides& strides = image.strides;
      return PlaneStack{image.data,
                        2 * strides.batch,
                        static_cast<int>(2 * strides.group),
                        static_cast<int>(2 * strides.height),
                        image.sizes[1],
                        image.sizes[2] / 2};
    };
    const int bands = ceil_div(result_.sizes[1], filter().band());
    const int places = bands * (result_.sizes[2] / 2);
    const int pieces = ceil_div(places, direct_threads);
    const int lanes = ceil_div(places, pieces);
    const int channel_blocks = ceil_div(conv_.groups, direct_threads / lanes);
    const int pad = conv_.axes[1].pad;
    return {.source = stack(source_),
            .result = stack(result_),
            .pad_above = is_mirrored_ ? filter().size - 1 - pad : pad,
            .band_rows = ceil_div(result_.sizes[1], bands),
            .row_words = FastDivisor(result_.sizes[2] / 2),
            .places = places,
            .lanes = FastDivisor(lanes),
            .pieces = FastDivisor(pieces),
            .channels = conv_.groups,
            .block_channels = ceil_div(conv_.groups, channel_blocks),
            .channel_blocks = FastDivisor(channel_blocks),
            .batch = conv_.batch,
            .block_images = is_weight ? block_images(pieces, channel_blocks) : 1};
  }

  /// Those with which backward-weight's rounds of blocks are soonest over.
  [[nodiscard]] int block_images(int pieces, int channel_blocks) const {
    constexpr int images_to_add_up = 2;
    const auto images_in = [&](int sets) { return ceil_div(conv_.batch, max(sets, 1)); };
    if (call_.pinned_splits != 0) return images_in(call_.pinned_splits / pieces);
    const int resident = call_.device.compute_units * filter().blocks_per_unit(true);
    const auto time = [&](int images) {
      const double blocks = 1.0 * pieces * channel_blocks * ceil_div(conv_.batch, images);
      return std::ceil(blocks / resident) * (images + images_to_add_up);
    };
    int best = conv_.batch;
    for (int rounds = 1; rounds <= 4; ++rounds) {
      const int images = images_in(rounds * resident / pieces / channel_blocks);
      if (time(images) < time(best)) best = images;
    }
    return best;
  }

  [[nodiscard]] int splits() const {
    return direct_.pieces.divisor() * ceil_div(direct_.batch, direct_.block_images);
  }
  [[nodiscard]] int blocks() const { return splits() * direct_.channel_blocks.divisor(); }

  [[nodiscard]] WorkspaceLayout workspace_layout() const {
    WorkspaceLayout workspace;
    if (is_weight) workspace.reserve(sizeof(float) * splits() * conv_.groups * conv_.taps());
    return workspace;
  }

  template <SquareFilter square, class Epilogue>
  Status run(Workspace workspace, Stream stream, [[maybe_unused]] const Epilogue& epilogue) const {
    COHORT_DETAIL_TRY(workspace_layout().check(workspace));
    if constexpr (is_weight) {
      auto* partials = WorkspaceLayout::at<float>(workspace, 0);
      COHORT_DETAIL_TRY((detail::launch<DirectWeightGradient<T, square>>(
          {direct_, splits(), partials}, blocks(), stream)));
      return reduce_gradient<Gradient>(conv_, {{1, conv_.taps()}},
                                       {partials, FastDivisor(splits())}, stream);
    } else {
      const auto [data, strides] = walked_filter(conv_, sizeof(T), is_mirrored_);
      const DirectFilter weights{data, conv_.filter_group_stride, static_cast<int>(strides[1]),
                                 static_cast<int>(strides[2])};
      constexpr int sector_bytes = 32;
      const PlaneStack& result = direct_.result;
      const bool stages =
          direct_.pieces.divisor() == 1 && result.row_stride == 4 * result.words &&
          result.row_stride % sector_bytes != 0 && result.row_stride < 3 * sector_bytes &&
          (conv_.groups == 1 || result.channel_stride == result.rows * result.row_stride);
      return detail::launch<DirectData<T, square, Epilogue>>({direct_, weights, stages, epilogue},
                                                             blocks(), stream);
    }
  }

  const ConvCall& call_;
  const ConvGeometry& conv_;
  bool is_mirrored_;
  const ImageGeometry& source_;
  const ImageGeometry& result_;
  std::size_t index_ = 0;
  DirectConv direct_{};
};

}  // namespace cohort::detail
