// How the depthwise kernels share a convolution among blocks and threads, and what that takes.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "cohort/epilogue/functor.hpp"
#include "cohort/kernel/conv/depthwise_data.hpp"
#include "cohort/kernel/conv/depthwise_weight.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"

namespace cohort::detail {

class DepthwiseGeometry {
  using Data = DepthwiseData<float, PassThrough>;
  using Weight = DepthwiseWeightGradient<float>;

 public:
  /// For a call that `is_possible`.
  DepthwiseGeometry(const ConvCall& call, int element_bytes)
      : call_(call),
        conv_(call.conv),
        element_bytes_(element_bytes),
        is_mirrored_(call.direction == ConvDirection::backward_data),
        is_weight_(call.direction == ConvDirection::backward_weight),
        words_(conv_.groups / (4 / element_bytes)),
        lanes_(choose_lanes()),
        step_(result_period(conv_.axes[2], is_mirrored_)) {
    const auto [depths, rows, columns] = result().sizes;
    strips_ = min(step_, columns) * ceil_div(columns, step_ * depthwise_strip);
    slots_ = Data::threads / lanes_;
    bands_ = rows;
    int resident = Data::blocks_per_unit;
    if (is_weight_) {
      constexpr int most_band_rows = 8;
      bands_ = ceil_div(rows, most_band_rows);
      job_blocks_ = ceil_div(job_count(), Weight::threads / lanes_);
      slots_ = Weight::threads / lanes_ / block_jobs();
      resident = Weight::blocks_per_unit * Weight::threads / threads();
    }
    items_ = conv_.batch * depths * strips_ * bands_;
    const int blocks = call.device.compute_units * resident;
    int splits = max(blocks / word_blocks() / job_blocks_, 1);
    if (is_weight_ && call.pinned_splits != 0) splits = call.pinned_splits;
    block_items_ = ceil_div(ceil_div(items_, slots_), min(splits, items_)) * slots_;
    rounds_ =
        std::ceil(1.0 * word_blocks() * job_blocks_ * this->splits() / call.device.compute_units);
  }

  static bool is_possible(const ConvCall& call, int element_bytes) {
    // These keep the weights in shared memory, and the grid and all positions within an int.
    constexpr int most_groups = 1 << 20;
    constexpr double farthest = 1 << 29;
    const ConvGeometry& conv = call.conv;
    const int word_values = 4 / element_bytes;
    if (conv.batch == 0 || conv.groups % word_values != 0 || conv.groups > most_groups ||
        conv.taps() > weight_bytes / 4 / least_lanes) {
      return false;
    }
    for (const ImageGeometry* image : {&conv.input, &conv.output}) {
      const ImageStrides& strides = image->strides;
      const std::int64_t all = strides.batch | strides.depth | strides.height | strides.width;
      if (image->channels != 1 || (conv.groups > 1 && strides.group != 1) ||
          all % word_values != 0 || !is_aligned(image->data, 4) ||
          1.0 * conv.batch * image->pixels() > farthest) {
        return false;
      }
      const int images = conv.images_under(Weight::threads, max(call.result().pixels() / 64, 1));
      double span = (1.0 * (images - 1) * strides.batch) + conv.groups;
      for (int i = 0; i < spatial_axes; ++i) {
        const auto [filter, stride, dilation, pad] = conv.axes[i];
        const double reach =
            (1.0 * (filter + depthwise_strip + depthwise_run) * stride * dilation) + pad +
            (1.0 * conv.output.sizes[i] * stride) + conv.input.sizes[i];
        if (reach > farthest) return false;
        span +=
            (i == 0 ? image->sizes[i] : reach) * static_cast<double>(image->spatial_strides()[i]);
      }
      if (span * element_bytes > 2 * farthest) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_weight() const { return is_weight_; }
  [[nodiscard]] int channels() const { return lanes_ * 4 / element_bytes_; }
  [[nodiscard]] int pixels() const { return slots_ * depthwise_strip; }
  [[nodiscard]] int splits() const { return ceil_div(items_, block_items_); }
  [[nodiscard]] int blocks() const { return word_blocks() * job_blocks_ * splits(); }
  [[nodiscard]] int data_shared_bytes() const { return 4 * lanes_ * conv_.taps(); }

  [[nodiscard]] int threads() const {
    if (!is_weight_) return Data::threads;
    return round_up(lanes_ * block_jobs() * slots_, wave_size(call_.device.target));
  }

  /// From the instructions that a thread issues, beside the time that memory takes.
  [[nodiscard]] double clocks() const {
    const double lane_instructions_per_clock = rates_of(call_.device.target).vector_lanes * 5 / 8;
    constexpr double run_instructions = 100;
    constexpr double row_instructions = 35;
    constexpr double launch_clocks = 4500;
    const int word_values = 4 / element_bytes_;
    const auto row_of = [&](double taps) {
      const double loads = depthwise_strip + taps - 1 + (is_weight_ ? depthwise_strip : taps);
      return row_instructions + (loads * (2 * word_values)) +
             (taps * depthwise_strip * word_values);
    };
    double item = is_weight_ ? 140 : 300;  // Finding an item, and storing its results.
    if (is_weight_) {
      // A row of the filter that meets only padding is skipped.
      item += row_of(run_taps()) * ceil_div(result().sizes[1], bands_) * taps_met(1) /
              conv_.axes[1].filter;
    } else {
      const double runs = set_runs() * (is_mirrored_ ? 1 : tap_sets());
      const double taps = 1.0 * conv_.axes[2].filter / (is_mirrored_ ? tap_sets() : 1);
      item += runs * (run_instructions + (taps_met(0) * taps_met(1) * row_of(taps / runs)));
    }
    const int thread_items = block_items_ / slots_;
    const double issue = rounds_ * threads() * thread_items * item / lane_instructions_per_clock;
    const double memory = call_.memory_clocks() * element_bytes_ / 2;
    return std::hypot(issue, memory) + (launch_clocks * (is_weight_ ? 2 : 1));
  }

  [[nodiscard]] DepthwiseConv describe() const {
    const auto axis = [&](int i) { return TapAxis::of(conv_, i, is_mirrored_, i == 2); };
    return {.axes = {axis(0), axis(1), axis(2)},
            .source = image(is_mirrored_ ? conv_.output : conv_.input),
            .result = image(result()),
            .words = words_,
            .lanes = FastDivisor(lanes_),
            .word_blocks = FastDivisor(word_blocks()),
            .result_step = FastDivisor(step_),
            .interleaved = FastDivisor(min(step_, result().sizes[2])),
            .tap_step = FastDivisor(tap_period(conv_.axes[2])),
            .bands = FastDivisor(bands_),
            .strips = FastDivisor(strips_),
            .depths = FastDivisor(result().sizes[0]),
            .items = items_,
            .block_items = block_items_};
  }

  [[nodiscard]] DepthwiseFilter filter() const {
    const auto [data, strides] = walked_filter(conv_, element_bytes_, is_mirrored_);
    const TapAxis height = TapAxis::of(conv_, 1, is_mirrored_, false);
    return {.data = data,
            .channel_stride = conv_.filter_group_stride,
            .strides = {strides[0], strides[1], strides[2]},
            .taps = FastDivisor(conv_.taps()),
            .rows = FastDivisor(conv_.axes[1].filter),
            .columns = FastDivisor(conv_.axes[2].filter),
            .row_tap_step = FastDivisor(height.tap_step),
            .row_source_step = FastDivisor(height.source_step),
            .tap_sets = is_mirrored_ ? 1 : tap_sets()};
  }

  [[nodiscard]] DepthwiseJobs jobs() const {
    return {.count = job_count(),
            .run_taps = run_taps(),
            .runs = FastDivisor(set_runs()),
            .tap_sets = FastDivisor(tap_sets()),
            .rows = FastDivisor(conv_.axes[1].filter),
            .in_block = FastDivisor(block_jobs()),
            .blocks = FastDivisor(job_blocks_),
            .copies = slots_,
            .band_rows = ceil_div(result().sizes[1], bands_),
            .splits = splits()};
  }

 private:
  /// Every target has room for this much of a block's weights.
  static constexpr int weight_bytes = 64 * 1024;
  /// A sector of memory.
  static constexpr int least_lanes = 8;

  [[nodiscard]] const ImageGeometry& result() const { return call_.result(); }
  [[nodiscard]] int word_blocks() const { return ceil_div(words_, lanes_); }

  /// About a cache line, in whole sectors.
  [[nodiscard]] int choose_lanes() const {
    const int fitting = weight_bytes / 4 / conv_.taps() / least_lanes * least_lanes;
    const int most = is_weight_ ? 32 : min(fitting, 32);
    if (words_ <= (most == 32 && fitting >= 48 ? 48 : most)) return words_;
    return round_up(ceil_div(words_, ceil_div(words_, most)), least_lanes);
  }

  /// A row's taps fall into this many sets by the tap period, of at most `set_taps` each.
  [[nodiscard]] int tap_sets() const {
    return min(tap_period(conv_.axes[2]), conv_.axes[2].filter);
  }
  [[nodiscard]] int set_taps() const {
    return ceil_div(conv_.axes[2].filter, tap_period(conv_.axes[2]));
  }
  [[nodiscard]] int set_runs() const { return ceil_div(set_taps(), depthwise_run); }
  [[nodiscard]] int run_taps() const { return max(ceil_div(set_taps(), set_runs()) | 1, 3); }
  [[nodiscard]] int block_jobs() const { return ceil_div(job_count(), job_blocks_); }

  [[nodiscard]] int job_count() const {
    return conv_.axes[0].filter * conv_.axes[1].filter * tap_sets() * set_runs();
  }

  /// By a result, along an axis that has no runs.
  [[nodiscard]] double taps_met(int i) const {
    const SlidingAxis& axis = conv_.axes[i];
    return 1.0 * min(axis.filter, conv_.input.sizes[i]) / (is_mirrored_ ? axis.stride : 1);
  }

  [[nodiscard]] DepthwiseImage image(const ImageGeometry& of) const {
    const auto bytes = [&](int i) {
      return static_cast<int>(of.spatial_strides()[i] * element_bytes_);
    };
    return {of.data, of.strides.batch * element_bytes_, {bytes(0), bytes(1), bytes(2)}};
  }

  const ConvCall& call_;
  const ConvGeometry& conv_;
  int element_bytes_;
  bool is_mirrored_;
  bool is_weight_;
  int words_;
  int lanes_;
  int step_;
  int strips_ = 0;
  int bands_ = 0;
  int slots_ = 0;  ///< The items that a block has at once.
  int job_blocks_ = 1;
  int items_ = 0;
  int block_items_ = 0;
  double rounds_ = 0;  ///< The blocks that each compute unit gets.
};

}  // namespace cohort::detail
