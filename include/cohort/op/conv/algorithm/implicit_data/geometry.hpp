// The phases of a forward or backward-data call, whatever its tile.
#pragma once

#include <cstdint>

#include "cohort/kernel/conv/data_problem.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/algorithm/im2col_maps.hpp"
#include "cohort/op/conv/algorithm/tap_reuse.hpp"

namespace cohort::detail {

struct DataGeometry {
  DataGeometry(const ConvCall& given, int element_bytes)
      : call(given),
        conv(given.conv),
        writes_input(given.direction == ConvDirection::backward_data),
        source(writes_input ? conv.output : conv.input),
        result(given.result()),
        result_bytes(given.has_float_result ? 4 : element_bytes) {
    for (int i = 0; i < spatial_axes; ++i) {
      const AxisPhases axis = writes_input ? AxisPhases::of_input(conv.axes[i], result.sizes[i])
                                           : AxisPhases::of_output(conv.axes[i], result.sizes[i]);
      axes[i] = axis;
      phases *= axis.phases.divisor();
      set_matrices *= axis.filter_firsts.divisor();
      most_taps *= axis.taps[0].divisor();
      most_pixels *= axis.counts[0].divisor();
      least_pixels *= axis.counts[writes_input ? 1 : 0].divisor();
    }
    can_map = element_bytes == 2 && call.device.target == Target::sm_90 &&
              phases <= most_pixel_maps && source.is_fused(conv.groups);
    for (int phase = 0; can_map && phase < phases; ++phase)
      can_map = mapping({}, phase).is_possible();
    if (!can_map || phases != 1) return;
    const TapReuse reuse = TapReuse::along(axes[2], source.sizes[2]);
    if (reuse.is_used() && pixels(reuse) <= max_extent && mapping(reuse, 0).is_possible())
      possible_reuse = reuse;
  }

  /// Of the longest phase, with the gaps between rows.
  [[nodiscard]] std::int64_t pixels(const TapReuse& reuse) const {
    const std::int64_t all = std::int64_t{conv.batch} * most_pixels;
    return reuse.gap == 0 ? all : all + (all / result.sizes[2] * reuse.gap);
  }

  [[nodiscard]] PixelMapping mapping(const TapReuse& reuse, int phase) const {
    return {source, conv.batch, {axes[0], axes[1], reuse.widened(axes[2])}, phase};
  }

  const ConvCall& call;
  const ConvGeometry& conv;
  bool writes_input;
  const ImageGeometry& source;
  const ImageGeometry& result;
  int result_bytes;
  AxisPhases axes[spatial_axes]{};
  int phases = 1;
  int set_matrices = 1;
  // Of one phase; pixels are those of one image.
  int most_taps = 1;
  int most_pixels = 1;
  int least_pixels = 1;
  bool can_map = false;
  TapReuse possible_reuse;
};

}  // namespace cohort::detail
