// What AMD's overlapping main loops ask of an 8-bit GEMM. MainLoop::plain takes all the others.
#pragma once

#include <cstdint>

#include "cohort/kernel/gemm/fit.hpp"
#include "cohort/op/gemm/call.hpp"

namespace cohort::detail {

/// Whether each 64 columns of a tile share their scale.
inline bool has_column_blocks(const GemmKind& kind, const AnyGroup& group) {
  const Scales<const float>& scales = group.b_scales;
  if (scales.data == nullptr || scales.grouping == Grouping::per_matrix) return true;
  const bool has_halves = kind.has_pairs() && kind.gates == Gates::halves;
  return scales.grouping == Grouping::per_block && (!has_halves || group.n % 64 == 0);
}

/// Whether each 32 rows that a wave takes of A (side 0) or B (side 1) are one band of the scales.
inline bool keeps_bands(const Config& config, const GemmCall& call, const AnyGroup& group,
                        int side) {
  const GemmKind& kind = call.kind;
  const bool shares_bands =
      (side == 0 ? group.a_scales : group.b_scales).layout == ScaleLayout::aiter_mx_shuffled &&
      call.is_packed() && call.groups > 1;
  if (side == 0) {
    if (kind.gathered || (call.form == Form::ragged_m && call.groups > 1)) return false;
    return !shares_bands || call.bounds.m % 32 == 0;
  }
  if (kind.has_pairs())
    return kind.gates == Gates::halves && group.n % 32 == 0 && pair_rows(config) % 32 == 0;
  return !shares_bands || group.n % 32 == 0;
}

/// Whether MxWords can load the scales of A (side 0) or B (side 1).
inline bool has_scale_words(const Config& config, const GemmCall& call, const AnyGroup& group,
                            int side) {
  const Scales<const float>& scales = side == 0 ? group.a_scales : group.b_scales;
  if (scales.data == nullptr) return true;
  if (!is_aligned(scales.data, 4) || ceil_div<std::int64_t>(group.k, 32) % 4 != 0) return false;
  if (scales.layout == ScaleLayout::row_major || scales.layout == ScaleLayout::mx_n32k4)
    return true;
  return is_mx_layout(scales.layout) && config.target == Target::gfx950 &&
         keeps_bands(config, call, group, side);
}

/// What a group lacks for the configuration's main loop, or null.
inline const char* main_loop_rule(const Config& config, const GemmCall& call,
                                  const AnyGroup& group) {
  const GemmKind& kind = call.kind;
  if (config.main_loop == MainLoop::plain || !kind.has_bytes() ||
      is_widened(config.target, kind, 0) || (kind.scaling == Scaling::after_sum && !call.is_int8))
    return nullptr;
  if (call.form == Form::device_list)
    return "with these types it needs groups that the host can see";
  if (!has_products(group)) return nullptr;
  if (kind.scaling == Scaling::after_sum)
    return group.k < (1 << 17) ? nullptr : "it needs k below 131072, so that int8 sums fit 32 bits";
  if (kind.scaling == Scaling::block) {
    return has_column_blocks(kind, group)
               ? nullptr
               : "it needs b_scales per_block or per_matrix, and with gates in halves an n that is "
                 "a multiple of 64";
  }
  return has_scale_words(config, call, group, 0) && has_scale_words(config, call, group, 1)
             ? nullptr
             : "it needs MX scales that load as words: four in each row for every 128 of k, and "
               "row_major, mx_n32k4, or on gfx950 shuffled with each group starting a band";
}

}  // namespace cohort::detail
