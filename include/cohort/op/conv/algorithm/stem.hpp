#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "cohort/core/tuning.hpp"
#include "cohort/kernel/conv/stem_data.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/common/with_target.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/arguments.hpp"
#include "cohort/runtime/launch.hpp"

namespace cohort::detail {

/// For the forward pass of a network's first layer, into NHWGC. `Gradient` is the type of dw, or
/// void in the other directions.
template <class T, ImageLayout layout, class Gradient>
class StemAlgorithm {
 public:
  explicit StemAlgorithm(const ConvCall& call) : call_(call), conv_(call.conv) {}

  /// A pinned merge factor asks for implicit GEMM.
  [[nodiscard]] bool supports() const {
    const auto is_small = [](const SlidingAxis& axis) {
      return std::max({axis.filter, axis.stride, axis.dilation, axis.pad}) <= most_reach;
    };
    return has_kernels && call_.pinned_merge == 0 && call_.direction == ConvDirection::forward &&
           conv_.batch > 0 && conv_.groups == 1 &&
           conv_.input.channels <= StemConv::pixel_channels && conv_.axes[0].filter == 1 &&
           conv_.axes[0].pad == 0 && conv_.output.sizes[0] == 1 &&
           std::ranges::all_of(conv_.axes, is_small) && conv_.output.channels <= most_channels &&
           conv_.output.has_chunks(1, sizeof(T)) && conv_.input.template is_near<float>(1, 1) &&
           conv_.output.template is_near<T>(1, 1);
  }

  /// As the halo kernel's is, with which it must compete after restaging.
  static constexpr bool has_halved_estimate = true;

  double estimate() {
    constexpr int widest = 128;
    constexpr int most_rows = 16;
    const auto [depths, rows, columns] = conv_.output.sizes;
    double least = unfit;
    for (int height = 1; height <= min(rows, most_rows); ++height) {
      const Tile tile{height, ceil_div(columns, ceil_div(columns, widest))};
      if (const double clocks = weigh(tile); clocks < least) {
        least = clocks;
        tile_ = tile;
      }
    }
    return least / 2;
  }

  /// Tuning entries cannot name this kernel.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  struct Tile {
    int rows;
    int columns;
  };

  [[nodiscard]] Tile choice() const { return tile_; }
  void resume(const Tile& tile) { tile_ = tile; }

  Status plan(ConvPlan& plan) const {
    const Config config{call_.device.target,
                        tile_.rows * tile_.columns,
                        conv_.output.channels,
                        StemConv::waves,
                        1,
                        1,
                        Loader::vector,
                        resident(describe(tile_))};
    plan = {"stem", config, 1, 1, 0};
    return {};
  }

  template <class Epilogue>
  Status launch(Workspace /*workspace*/, [[maybe_unused]] Stream stream,
                [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (!has_kernels) {
      return Status(StatusCode::runtime_error, "the stem kernel writes only 16-bit NHWGC");
    } else {
      const StemConv conv = describe(tile_);
      const int blocks = min(conv.tiles, call_.device.compute_units * resident(conv));
      return with_target(call_.device.target, [&](auto on) {
        return detail::launch<StemData<decltype(on)::value, T, Epilogue>>(
            {conv, epilogue}, blocks, stream, shared_bytes(conv));
      });
    }
  }

 private:
  static constexpr bool has_kernels =
      sizeof(T) == 2 && layout == ImageLayout::nhwgc && std::is_void_v<Gradient>;
  /// These keep every size of a patch and of the weights within an int.
  static constexpr int most_reach = 32;
  static constexpr int most_channels = 1024;

  static int shared_bytes(const StemConv& conv) { return conv.zeros_offset + chunk_bytes; }

  [[nodiscard]] int resident(const StemConv& conv) const {
    constexpr int by_registers = 4;
    return min(blocks_that_fit(call_.device.target, shared_bytes(conv)), by_registers);
  }

  /// From the instructions of a block's waves, beside the time that memory takes.
  [[nodiscard]] double weigh(const Tile& tile) const {
    constexpr double launch_clocks = 5000;
    constexpr double for_pixel = 40;
    constexpr double for_job = 400;
    const StemConv conv = describe(tile);
    const int units = call_.device.compute_units;
    const int blocks = min(resident(conv), ceil_div(conv.tiles, units));
    if (blocks == 0) return unfit;
    const Rates rates = rates_of(call_.device.target);
    const double step =
        2.0 * StemConv::wave_pixels * StemConv::step_weight_bytes / 2 / rates.products;
    const double job = (conv.steps.divisor() * step) + (for_job * 32 / rates.vector_lanes);
    const int jobs =
        ceil_div(tile.rows * tile.columns, StemConv::wave_pixels) * conv.channel_blocks.divisor();
    const double each = (round_up(jobs, StemConv::waves) * job) +
                        (conv.patch_pixels * for_pixel / rates.vector_lanes);
    // Only other blocks hide the wait for a patch.
    const double issue = std::ceil(1.0 * conv.tiles / units / blocks) * each * (blocks + 2);
    return std::hypot(issue, call_.memory_clocks()) + launch_clocks;
  }

  static StemConv::Side side(const ImageGeometry& image) {
    const ImageStrides& strides = image.strides;
    const auto along = [](int size, std::int64_t stride) {
      return size == 1 ? 0 : static_cast<int>(stride);
    };
    return {image.data,
            strides.batch,
            along(image.sizes[1], strides.height),
            along(image.sizes[2], strides.width),
            along(image.channels, strides.channel),
            image.sizes[1],
            image.sizes[2],
            image.channels};
  }

  [[nodiscard]] StemConv describe(const Tile& tile) const {
    const auto& [depth, height, width] = conv_.axes;
    const auto reach = [](const SlidingAxis& axis, int results) {
      return ((results - 1) * axis.stride) + ((axis.filter - 1) * axis.dilation) + 1;
    };
    const int steps = ceil_div(conv_.taps(), StemConv::step_taps);
    const int channel_blocks = ceil_div(conv_.output.channels, StemConv::wave_channels);
    const int down = ceil_div(conv_.output.sizes[1], tile.rows);
    const int across = ceil_div(conv_.output.sizes[2], tile.columns);
    const int patch_pixels = reach(height, tile.rows) * reach(width, tile.columns);
    const int taps_offset = channel_blocks * steps * StemConv::step_weight_bytes;
    const int patch_offset = taps_offset + (4 * steps * StemConv::step_taps);
    return {.source = side(conv_.input),
            .result = side(conv_.output),
            .filter = {static_cast<const std::uint16_t*>(conv_.filter), conv_.output.filter_stride,
                       conv_.input.filter_stride, conv_.filter_strides[1], conv_.filter_strides[2],
                       FastDivisor(width.filter), conv_.taps()},
            .height = height,
            .width = width,
            .steps = FastDivisor(steps),
            .channel_blocks = FastDivisor(channel_blocks),
            .tile_rows = tile.rows,
            .tile_columns = FastDivisor(tile.columns),
            .tiles_down = FastDivisor(down),
            .tiles_across = FastDivisor(across),
            .tiles = conv_.batch * down * across,
            .patch_columns = FastDivisor(reach(width, tile.columns)),
            .patch_pixels = patch_pixels,
            .taps_offset = taps_offset,
            .patch_offset = patch_offset,
            .zeros_offset = patch_offset + (patch_pixels * StemConv::pixel_bytes)};
  }

  const ConvCall& call_;
  const ConvGeometry& conv_;
  Tile tile_{};
};

}  // namespace cohort::detail
