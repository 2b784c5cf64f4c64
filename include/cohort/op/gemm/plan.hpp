// Which configurations fit a grouped GEMM, which is fastest, and what it needs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "cohort/core/workspace.hpp"
#include "cohort/op/choose_config.hpp"
#include "cohort/op/gemm/check.hpp"
#include "cohort/op/gemm/configs.hpp"
#include "cohort/op/launch_tiled.hpp"
#include "cohort/runtime/tensor_map.hpp"

namespace cohort::detail {

/// Whether both operands of a GEMM go through the DMA engine.
constexpr bool uses_boxes(const Config& config) {
  return config.loader == Loader::box &&
         (config.target == Target::sm_90 || config.target == Target::gfx1250);
}

/// The rule of a fast loader that an operand breaks, or null.
template <class T>
const char* broken_rule(const Config& config, const void* data, std::int64_t stride, Lines lines) {
  if (!is_aligned(data, chunk_bytes)) return "an address that is a multiple of 16 bytes";
  if (stride % chunk_elements<T> != 0) return "a stride that is a multiple of 16 bytes";
  const std::int64_t bytes = stride * static_cast<std::int64_t>(sizeof(T));
  if (uses_boxes(config)) return bytes >> 40 == 0 ? nullptr : "a stride below 2^40 bytes";
  if (lines.length % chunk_elements<T> != 0) return "lines that are a multiple of 16 bytes long";
  const std::int64_t tile_lines = std::max({config.tile_m, config.tile_n, step_elements<T>});
  const std::int64_t span = (std::min(tile_lines, lines.count) - 1) * bytes;
  return span <= max_extent ? nullptr : "a tile that spans less than 2 GiB";
}

template <class In, class... Prefix>
Status check_operands(const Config& config, Layout a, Layout b, const GroupRecord& group,
                      const Prefix&... prefix) {
  if (config.loader == Loader::element || group.k == 0) return {};
  const char* a_rule = broken_rule<In>(config, group.a, group.a_stride, {a, group.m, group.k});
  const char* b_rule = broken_rule<In>(config, group.b, group.b_stride, {b, group.k, group.n});
  if (a_rule == nullptr && b_rule == nullptr) return {};
  return invalid("config.loader = ", name(config.loader), ": for ", prefix...,
                 a_rule != nullptr ? "a" : "b", " it needs ", a_rule != nullptr ? a_rule : b_rule);
}

/// The work that a configuration makes of a problem.
struct GemmWork {
  std::int64_t most_tiles = 0;
  double likely_tiles = 0;
  double mean_steps = 0;
  int most_steps = 0;
};

template <class In, class Out, Layout a, Layout b>
Status measure(const GroupedGemm<In, Out, a, b>& gemm, const Config& config, GemmWork& work) {
  const GroupRecord whole = GemmLayouts<In, Out>{a, b, gemm.e_layout}.record(as_one_group(gemm));
  COHORT_DETAIL_TRY(check_operands<In>(config, a, b, whole));
  if (config.loader != Loader::element && whole.k != 0) {
    if (a == Layout::column_major) {
      return invalid("config.loader = ", name(config.loader),
                     ": it needs a row-major a, since a group may start at any row");
    }
    const std::int64_t stride = b_group_stride(gemm);
    if (stride % chunk_elements<In> != 0 || stride >> 38 != 0) {
      return invalid("config.loader = ", name(config.loader),
                     ": it needs a b_group_stride that is a multiple of 16 bytes and below 2^38");
    }
  }
  const std::int64_t parts = gemm.groups + (gemm.zero_unused_rows ? 1 : 0);
  const std::int64_t live = std::min<std::int64_t>(parts, whole.m);
  const std::int64_t across = ceil_div(whole.n, config.tile_n);
  const std::int64_t down = (whole.m + (live * (config.tile_m - 1))) / config.tile_m;
  work.most_tiles = down * across;
  // Only the device knows the sizes. On average, a group's last tile is half empty.
  work.likely_tiles = static_cast<double>(std::max(down - (live / 2), live) * across);
  work.most_steps = ceil_div(whole.k, step_elements<In>);
  work.mean_steps = work.most_steps;
  return {};
}

template <class In, class Out, Layout a, Layout b>
Status measure(const GroupedGemmList<In, Out, a, b>& list, const Config& config, GemmWork& work) {
  double all_steps = 0;
  for (std::size_t i = 0; i < list.groups.size() && work.most_tiles <= max_extent; ++i) {
    const GroupRecord group = GemmLayouts<In, Out>{a, b, list.e_layout}.record(list.groups[i]);
    COHORT_DETAIL_TRY(check_operands<In>(config, a, b, group, "groups[", i, "]."));
    const std::int64_t tiles =
        std::int64_t{ceil_div(group.m, config.tile_m)} * ceil_div(group.n, config.tile_n);
    const int steps = ceil_div(group.k, step_elements<In>);
    work.most_tiles += tiles;
    work.most_steps = std::max(work.most_steps, steps);
    all_steps += static_cast<double>(tiles) * steps;
  }
  work.likely_tiles = static_cast<double>(work.most_tiles);
  work.mean_steps = all_steps / std::max(work.likely_tiles, 1.0);
  return {};
}

template <class Gemm>
inline constexpr bool is_gemm_list = false;
template <class In, class Out, Layout a, Layout b>
inline constexpr bool is_gemm_list<GroupedGemmList<In, Out, a, b>> = true;

struct GemmLaunch {
  Device device{};
  TileGrid grid;
  WorkspaceLayout workspace;
  std::size_t records = 0;
  std::size_t maps = 0;
  std::size_t partials = 0;
};

/// For a valid problem, with `launch.device` set.
template <class Gemm>
Status lay_out(const Gemm& gemm, const Config& config, GemmLaunch& launch) {
  COHORT_DETAIL_TRY(check_target(config, launch.device));
  GemmWork work;
  COHORT_DETAIL_TRY(measure(gemm, config, work));
  launch.grid = {work.most_tiles, std::clamp(work.most_steps, 1, gemm.kbatch), gemm.persistent};
  COHORT_DETAIL_TRY(launch.grid.check());
  if constexpr (is_gemm_list<Gemm>) {
    launch.records = launch.workspace.reserve(gemm.groups.size() * sizeof(GroupRecord));
    if (uses_maps(config)) {
      launch.maps = launch.workspace.reserve(gemm.groups.size() * 2 * sizeof(TensorMap));
    }
  }
  if (launch.grid.slices > 1) {
    launch.partials = launch.workspace.reserve(launch.grid.partial_bytes(config));
  }
  return {};
}

/// The index in gemm_configs.
template <class Gemm>
std::size_t choose_gemm_config(const Gemm& gemm, const Device& device) {
  return fastest(gemm_configs, device, [&](const Config& config) {
    GemmWork work;
    if (!measure(gemm, config, work)) return unfit;
    const int slices = std::clamp(work.most_steps, 1, gemm.kbatch);
    if (work.most_tiles > max_extent / slices) return unfit;
    return estimate_clocks(config, device, work.likely_tiles * slices, work.mean_steps / slices);
  });
}

}  // namespace cohort::detail
