#pragma once

#include <cmath>
#include <cstddef>
#include <iterator>
#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/kernel/conv/window_data.hpp"
#include "cohort/kernel/conv/window_weight.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/conv/algorithm/depthwise/geometry.hpp"
#include "cohort/op/conv/algorithm/reduce_gradient.hpp"

namespace cohort::detail {

inline constexpr WindowShape window_shapes[] = {
    {3, 3, 1}, {3, 3, 2}, {5, 5, 1}, {1, 3, 1}, {1, 4, 1}};

/// For the commonest depthwise filters in NHWGC, on the vector unit. `Gradient` is the type of dw,
/// or void in the other directions.
template <class T, ImageLayout layout, class Gradient>
class WindowAlgorithm {
 public:
  explicit WindowAlgorithm(const ConvCall& call) : given_(call.conv), call_(call) {
    if (!has_kernels) return;
    if (is_flat()) swap_batch();
    while (index_ < std::size(window_shapes) && !fits(window_shapes[index_])) ++index_;
  }

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const {
    return has_kernels && call_.pinned_merge == 0 && index_ < std::size(window_shapes) &&
           given_.batch > 0 && given_.taps() <= most_taps && (is_weight || has_packed_filter()) &&
           given_.values(given_.input) + given_.values(given_.output) <= 2.0 * max_extent &&
           DepthwiseGeometry::is_possible(call_, sizeof(T));
  }

  /// As the halo kernel's is, with which it must compete.
  static constexpr bool has_halved_estimate = true;

  double estimate() {
    const int rows = call_.result().sizes[1];
    double least = unfit;
    for (int height = min(rows, shape().band(is_weight)); height > 0;) {
      Grid grid{ceil_div(rows, ceil_div(rows, height))};
      if (const double clocks = weigh(grid); clocks < least) {
        least = clocks;
        grid_ = grid;
      }
      height = grid.band_rows - 1;
    }
    return least / 2;
  }

  /// Tuning entries cannot name these kernels.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  struct Grid {
    int band_rows;
    int items = 0;
    int block_items = 0;  ///< In backward-weight.
    int splits = 0;       ///< The blocks that have the same words.
  };

  [[nodiscard]] Grid choice() const { return grid_; }
  void resume(const Grid& grid) { grid_ = grid; }

  /// The tile's rows are the pixels that a block has at once, and its columns the channels.
  Status plan(ConvPlan& plan) const {
    const Target target = call_.device.target;
    const Config config{target,
                        slots() * depthwise_strip * grid_.band_rows,
                        lanes() * word_values,
                        threads() / wave_size(target),
                        1,
                        1,
                        Loader::vector,
                        resident()};
    plan = {"depthwise, window", config, 1, is_weight ? grid_.splits : 1,
            workspace_layout().bytes()};
    return {};
  }

  template <class Epilogue>
  Status launch([[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (has_kernels) {
      return with_index<window_shapes>(index_, [&](auto index) {
        return run<window_shapes[decltype(index)::value]>(workspace, stream, epilogue);
      });
    } else {
      return Status(StatusCode::runtime_error, "the window kernels take only NHWGC");
    }
  }

 private:
  static constexpr bool has_kernels = layout == ImageLayout::nhwgc;
  static constexpr bool is_weight = !std::is_void_v<Gradient>;
  static constexpr int word_values = 4 / sizeof(T);
  /// A flat image may meet one row of so many.
  static constexpr int most_taps = 64;

  [[nodiscard]] WindowShape shape() const { return window_shapes[index_]; }

  [[nodiscard]] int threads() const {
    return is_weight ? shape().unit_threads(is_weight) : window_threads;
  }
  [[nodiscard]] int resident() const { return shape().unit_threads(is_weight) / threads(); }
  [[nodiscard]] int words() const { return given_.groups / word_values; }

  /// The words that a block takes: whole lines of memory, or else whole pixels.
  [[nodiscard]] int lanes() const {
    constexpr int line_words = 32;
    // In backward-weight, wider blocks mean more partials.
    const int most = is_weight ? line_words * 3 / 2 : window_threads;
    return words() % line_words != 0 && words() <= most ? words() : line_words;
  }
  [[nodiscard]] int slots() const { return threads() / lanes(); }
  [[nodiscard]] int word_blocks() const { return ceil_div(words(), lanes()); }

  [[nodiscard]] bool has_packed_filter() const {
    const auto& [depth, height, width] = given_.axes;
    return (height.filter == 1 || given_.filter_strides[1] == width.filter) &&
           given_.filter_strides[2] == 1 &&
           (given_.groups == 1 || given_.filter_group_stride == given_.taps()) &&
           is_aligned(given_.filter, 4);
  }

  /// Whether the images are single rows, which meet one row of the filter.
  [[nodiscard]] bool is_flat() const {
    const SlidingAxis& height = given_.axes[1];
    return given_.input.sizes[1] == 1 && given_.output.sizes[1] == 1 && height.dilation == 1 &&
           height.pad < height.filter;
  }

  /// A band then goes from image to image.
  void swap_batch() {
    ConvGeometry& conv = call_.conv;
    conv.axes[1] = {1, 1, 1, 0};
    for (ImageGeometry* image : {&conv.input, &conv.output}) {
      image->sizes[1] = conv.batch;
      image->strides.height = image->strides.batch;
      image->strides.batch = 0;
    }
    conv.batch = 1;
  }

  [[nodiscard]] bool fits(const WindowShape& window) const {
    const ConvGeometry& conv = call_.conv;
    const auto has = [&](int axis, int filter) {
      return conv.axes[axis] == SlidingAxis{filter, window.stride, 1, conv.axes[axis].pad};
    };
    return conv.axes[0].filter == 1 && conv.input.sizes[0] == 1 && conv.output.sizes[0] == 1 &&
           conv.axes[0].pad == 0 && has(1, window.rows) && has(2, window.columns) &&
           (window.stride == 1 || call_.direction != ConvDirection::backward_data);
  }

  /// Completes the grid, and gives its clocks from the instructions that a thread issues, beside
  /// the time that memory takes.
  double weigh(Grid& grid) const {
    constexpr double launch_clocks = 3000;
    constexpr double for_load = 4;
    const int units = call_.device.compute_units;
    const auto [depths, rows, columns] = call_.result().sizes;
    grid.items =
        call_.conv.batch * ceil_div(columns, depthwise_strip) * ceil_div(rows, grid.band_rows);
    int turns = 1;
    if constexpr (is_weight) {
      const int wanted =
          call_.pinned_splits != 0 ? call_.pinned_splits : max(units / word_blocks(), 1);
      grid.block_items = ceil_div(grid.items, wanted);
      grid.splits = ceil_div(grid.items, grid.block_items);
      turns = ceil_div(grid.block_items, slots());
    } else {
      if (1.0 * grid.items * lanes() > max_extent) return unfit;
      grid.splits = ceil_div(grid.items * lanes(), threads());
    }

    const double loads = shape().source_rows(grid.band_rows) * shape().source_columns();
    const double item =
        300 + (loads * (for_load + word_values)) +
        (grid.band_rows * depthwise_strip * ((shape().taps() * word_values) + for_load));
    // Blocks that run side by side hide each other's waits, so fewer are not much faster.
    const double blocks = 1.0 * word_blocks() * grid.splits / units;
    const double rounds = ((std::ceil(blocks / resident()) * resident()) + std::ceil(blocks)) / 2;
    // Few waves leave more of the clocks without an instruction.
    const double busy = shape().unit_threads(is_weight) > 256 ? 0.9 : 0.6;
    const double issue =
        rounds * threads() * turns * item / (rates_of(call_.device.target).vector_lanes * busy);
    // A block of backward-weight is alone on its unit, and loads nothing while it sums.
    const double memory = call_.memory_clocks() * sizeof(T) / 2 * (is_weight ? 1.1 : 1);
    return std::hypot(issue, memory) + (launch_clocks * (is_weight ? 2 : 1));
  }

  [[nodiscard]] WorkspaceLayout workspace_layout() const {
    WorkspaceLayout workspace;
    if (is_weight) workspace.reserve(sizeof(float) * grid_.splits * given_.groups * given_.taps());
    return workspace;
  }

  template <WindowShape window, class Epilogue>
  Status run(Workspace workspace, Stream stream, [[maybe_unused]] const Epilogue& epilogue) const {
    COHORT_DETAIL_TRY(workspace_layout().check(workspace));
    DepthwiseConv conv = DepthwiseGeometry(call_, sizeof(T)).describe();
    conv.lanes = FastDivisor(lanes());
    conv.word_blocks = FastDivisor(word_blocks());
    conv.bands = FastDivisor(ceil_div(call_.result().sizes[1], grid_.band_rows));
    conv.items = grid_.items;
    conv.block_items = grid_.block_items;
    conv.swaps_batch = is_flat();
    const int blocks = word_blocks() * grid_.splits;
    const int first_tap = is_flat() ? given_.axes[1].pad * window.columns : 0;
    if constexpr (is_weight) {
      auto* partials = WorkspaceLayout::at<float>(workspace, 0);
      COHORT_DETAIL_TRY((detail::launch<WindowWeightGradient<T, window>>(
          {conv, grid_.band_rows, grid_.splits, FastDivisor(given_.taps()), first_tap, partials},
          blocks, stream)));
      return reduce_gradient<Gradient>(given_, {{1, given_.taps()}},
                                       {partials, FastDivisor(grid_.splits)}, stream);
    } else {
      const bool is_mirrored = call_.direction == ConvDirection::backward_data;
      const WindowFilter filter{static_cast<const std::uint32_t*>(given_.filter), given_.taps(),
                                first_tap + (is_mirrored ? window.taps() - 1 : 0),
                                is_mirrored ? -1 : 1};
      return detail::launch<WindowData<T, window, Epilogue>>(
          {conv, filter, grid_.band_rows, epilogue}, blocks, stream, 4 * lanes() * given_.taps());
    }
  }

  const ConvGeometry& given_;
  ConvCall call_;
  std::size_t index_ = 0;
  Grid grid_{};
};

}  // namespace cohort::detail
