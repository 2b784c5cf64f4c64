// How much work a configuration makes of a grouped GEMM, which is fastest, and what it needs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "cohort/core/fast_divisor.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/kernel/gemm/fit.hpp"
#include "cohort/op/common/ask_tuning.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/gemm/call.hpp"
#include "cohort/op/gemm/main_loop_rules.hpp"
#include "cohort/op/gemm/realign.hpp"
#include "cohort/op/gemm/tuning_key.hpp"

namespace cohort::detail {

inline Status check_fit(const Config& config, const GemmKind& kind, const AnyGroup& group) {
  for (const int side : {0, 1}) {
    if (const char* rule = misfit(config, kind, group, side)) {
      return invalid(side == 0 ? "a" : "b", " it needs ", rule);
    }
  }
  return {};
}

inline Status check_main_loop(const Config& config, const GemmCall& call) {
  if (config.main_loop == MainLoop::plain) return {};
  for (std::int64_t i = 0; i < (call.form == Form::list ? call.groups : 1); ++i) {
    const AnyGroup group = call.form == Form::list ? call.listed(i) : call.bounds;
    if (const char* rule = main_loop_rule(config, call, group))
      return invalid("config.main_loop = ", name(config.main_loop), ": ", rule);
  }
  return {};
}

inline Status check_fit(const Config& config, const GemmCall& call) {
  const auto refuse = [&](const auto&... rule) {
    return invalid("config.loader = ", name(config.loader), ": ", rule...);
  };
  if (const char* rule = missing_kernel(config, call.kind)) return refuse(rule);
  if (call.kind.e_bytes == 1 && joins_groups(config) && !call.kind.has_pairs())
    return invalid("config.waves_n = 4: to quantize without gates, a wave needs all 256 columns");
  COHORT_DETAIL_TRY(check_main_loop(config, call));
  if (config.loader == Loader::element || call.form == Form::device_list) return {};
  if (call.form == Form::list) {
    for (std::int64_t i = 0; i < call.groups; ++i) {
      const Status status = check_fit(config, call.kind, call.listed(i));
      if (!status) return refuse("for groups[", i, "].", status.message());
    }
    return {};
  }
  const AnyGroup whole = call.whole();
  if (!has_products(whole)) return {};
  if (const Status status = check_fit(config, call.kind, whole); !status)
    return refuse("for ", status.message());
  if (call.form == Form::ragged_k) {
    if (call.has_padded_depth() || (!call.kind.a_along_k() && !call.kind.b_along_k())) return {};
    return refuse(
        "it needs a column-major a and a row-major b, since a group may start at any depth");
  }
  if (!call.kind.a_along_k())
    return refuse("it needs a row-major a, since a group may start at any row");
  const std::int64_t stride = call.resolved_group_stride() * call.kind.b.element_bytes;
  if (stride % chunk_bytes == 0 && stride >> 40 == 0) return {};
  return refuse("it needs a b_group_stride that is a multiple of 16 bytes and below 2^40");
}

/// Tile counts are doubles, since they have not been checked yet and may overflow an integer.
struct GemmWork {
  double most_tiles;
  double likely_tiles;
  double mean_steps;
  std::int64_t most_steps;
  bool has_even_tiles;  ///< Every group is known to have an even tile count, as clusters need.
};

/// For valid groups, whose sizes leave room in an int for rounding up.
inline GemmWork measure_list(const GemmCall& call, int tile_m, int tile_n) {
  const auto up = [](std::int64_t size, const FastDivisor& step) -> std::int64_t {
    return step.divide(static_cast<int>(size) + step.divisor() - 1);
  };
  const FastDivisor height(tile_m);
  const FastDivisor width(tile_n);
  const FastDivisor depth(call.kind.step());
  GemmWork work{.has_even_tiles = true};
  for (std::int64_t i = 0; i < call.groups; ++i) {
    const AnyGroup group = call.listed(i);
    const std::int64_t tiles = up(group.m, height) * up(group.n, width);
    const std::int64_t steps = tiles == 0 ? 0 : up(group.k, depth);
    work.most_tiles += static_cast<double>(tiles);
    work.has_even_tiles &= tiles % 2 == 0;
    work.most_steps = std::max(work.most_steps, steps);
    work.mean_steps += static_cast<double>(tiles) * static_cast<double>(steps);
  }
  work.likely_tiles = work.most_tiles;
  work.mean_steps /= std::max(work.most_tiles, 1.0);
  return work;
}

inline GemmWork measure(const GemmCall& call, const Config& config) {
  const auto up = [](std::int64_t size, int step) {
    return static_cast<double>(ceil_div<std::int64_t>(size, step));
  };
  const int width = config.tile_n / (call.kind.has_pairs() ? 2 : 1);
  if (call.form == Form::list) return measure_list(call, config.tile_m, width);
  GemmWork work{};
  const double across = up(call.bounds.n, width);
  const auto groups = static_cast<double>(call.groups);
  work.most_steps = ceil_div<std::int64_t>(call.bounds.k, call.kind.step());
  work.mean_steps = static_cast<double>(work.most_steps);
  work.most_tiles = work.likely_tiles = groups * up(call.bounds.m, config.tile_m) * across;
  work.has_even_tiles = call.form != Form::device_list && std::fmod(across, 2) == 0;
  if (call.form == Form::ragged_m) {
    const std::int64_t rows = call.whole().m;
    const auto live = [&](std::int64_t of) {
      return std::min(call.groups + (call.zero_unused_rows ? 1 : 0), of);
    };
    const auto most = [&](std::int64_t of) {
      return (of + (live(of) * (config.tile_m - 1))) / config.tile_m;
    };
    work.most_tiles = static_cast<double>(most(rows)) * across;
    // Only the device knows the sizes. On average, a group's last tile is half empty.
    const std::int64_t expected =
        call.expected_rows != 0 ? std::min(call.expected_rows, rows) : rows;
    const std::int64_t likely = std::max(most(expected) - (live(expected) / 2), live(expected));
    work.likely_tiles = static_cast<double>(likely) * across;
  } else if (call.form == Form::ragged_k) {
    work.mean_steps /= std::max(groups, 1.0);
  } else if (call.expected_rows != 0) {
    work.likely_tiles = groups * up(call.expected_rows, config.tile_m) * across;
  }
  return work;
}

inline int split_k_of(const GemmCall& call, const GemmWork& work) {
  return call.kind.gated || work.most_tiles == 0
             ? 1
             : static_cast<int>(std::clamp<std::int64_t>(work.most_steps, 1, call.kbatch));
}

inline bool uses_clusters(const GemmCall& call, const Config& config, const GemmWork& work) {
  const GemmKind& kind = call.kind;
  return (uses_map(config, kind, 0) || kind.gathered) && uses_map(config, kind, 1) &&
         !mixes_inputs(config, kind) && config.tile_m >= 128 && work.has_even_tiles &&
         call.max_compute_units != 1;
}

/// A block finds its first tile by walking past all groups before it. With a block for each tile,
/// the time would grow with the square of the groups.
inline int least_share(const GemmCall& call) {
  constexpr std::int64_t groups_per_tile = 256;
  return static_cast<int>(ceil_div(max<std::int64_t>(call.groups, 1), groups_per_tile));
}

/// The fp32 partials that one split of K writes. The call's tile count must fit an int.
inline std::int64_t partials_of_split(const GemmCall& call) {
  const auto sums = [](const AnyGroup& group) { return group.m * partial_pitch(group.n); };
  if (call.is_packed()) return sums(call.whole());
  if (call.form != Form::list) return call.groups * sums(call.bounds);
  std::int64_t all = 0;
  for (std::int64_t i = 0; i < call.groups; ++i) all += sums(call.listed(i));
  return all;
}

struct GemmLaunch {
  TileGrid grid;
  WorkspaceLayout workspace;
  std::size_t records = 0;
  std::size_t maps = 0;
  std::size_t partials = 0;
};

/// For a valid call that the configuration takes.
inline Status lay_out(const GemmCall& call, const Config& config, const GemmWork& work,
                      GemmLaunch& launch) {
  const int split_k = split_k_of(call, work);
  launch.grid = {
      .tiles = static_cast<std::int64_t>(std::min(work.most_tiles, 0x1p62)),
      .split_k = split_k,
      .persistent = call.persistent,
      .in_clusters = uses_clusters(call, config, work),
      .is_open_ended = call.form == Form::device_list && call.groups != 0 && split_k == 1,
      .least_share = least_share(call),
      .block_limit = call.max_compute_units};
  COHORT_DETAIL_TRY(launch.grid.check());
  const auto groups = static_cast<std::size_t>(call.is_packed() ? 0 : call.groups);
  launch.records = launch.workspace.reserve(groups * sizeof(GroupRecord));
  if (uses_map(config, call.kind, 0) || uses_map(config, call.kind, 1)) {
    launch.maps = launch.workspace.reserve(groups * 2 * sizeof(TensorMap));
  }
  if (split_k > 1)
    launch.partials = launch.workspace.reserve(partials_of_split(call) * split_k * sizeof(float));
  return {};
}

/// The index of the Loader::element configuration, which takes the groups of a list on the device
/// that the first launch cannot.
constexpr std::size_t general_config(std::span<const Config> table, Target target) {
  std::size_t index = 0;
  while (table[index].target != target || table[index].loader != Loader::element) ++index;
  return index;
}

struct GemmLaunches {
  GemmLaunch first;
  GemmLaunch leftovers;  ///< Of a list on the device.
  /// If `first` runs on copies of the operands.
  std::optional<Realignment> realignment;

  [[nodiscard]] const WorkspaceLayout& workspace() const {
    return leftovers.workspace.bytes() > first.workspace.bytes() ? leftovers.workspace
                                                                 : first.workspace;
  }
};

/// Chooses and lays out the launches of a valid call. Testing a list's fit takes longer than all
/// the rest, so it is done only for a configuration that would win.
class GemmPlanner {
 public:
  GemmPlanner(const GemmCall& call, std::span<const Config> table, const Device& device)
      : call_(call), table_(table), device_(device) {
    if (call.max_compute_units != 0)
      device_.compute_units = std::min(device.compute_units, call.max_compute_units);
  }

  __attribute__((noinline)) Status pin(const Config& config, GemmLaunches& launches) const {
    COHORT_DETAIL_TRY(check_target(config, device_));
    COHORT_DETAIL_TRY(check_fit(config, call_));
    return lay_out_all(config, measure(call_, config), launches);
  }

  /// Also gives the configuration's index in the table. It realigns the operands only if the
  /// workspace then stays within `room`.
  __attribute__((noinline)) Status choose(std::size_t& index, GemmLaunches& launches,
                                          std::size_t room = 0) const {
    const auto accept = [&](const TunedChoice& choice) {
      index = index_in(table_, choice);
      return index < table_.size() && choice.merge == 1 && pin(table_[index], launches);
    };
    if (ask_tuning(device_, [&] { return tuning_key(call_); }, accept)) return {};
    double clocks = 0;
    COHORT_DETAIL_TRY(choose_by_model(index, launches, clocks));
    if (table_[index].loader == Loader::element && room != 0)
      weigh_realignment(clocks, room, index, launches);
    return {};
  }

  static constexpr std::size_t longest_table = 64;

 private:
  __attribute__((noinline)) Status choose_by_model(std::size_t& index, GemmLaunches& launches,
                                                   double& least) const {
    std::array<GemmWork, longest_table> works;
    std::array<double, longest_table> clocks;
    for (std::size_t i = 0; i < table_.size(); ++i) {
      if (table_[i].target != device_.target) continue;
      works[i] = measure(call_, table_[i]);
      clocks[i] = estimate(table_[i], works[i]) * rereading_penalty(table_[i], works[i]);
    }
    for (;; clocks[index] = unfit) {
      index = fastest(table_, device_, [&](std::size_t i) { return clocks[i]; });
      const Config& config = table_[index];
      least = clocks[index];
      if (least == unfit) return pin(config, launches);
      if (check_fit(config, call_)) return lay_out_all(config, works[index], launches);
    }
  }

  void weigh_realignment(double in_place, std::size_t room, std::size_t& index,
                         GemmLaunches& launches) const {
    const double copied_bytes_per_clock = rates_of(device_.target).memory_bytes * 6 / 13;
    constexpr double launch_clocks = 6000;
    Realignment realignment(call_);
    // The copying kernel would not keep to a cap on the compute units.
    if (!realignment.is_possible() || call_.max_compute_units != 0) return;
    std::size_t fast = 0;
    GemmLaunches on_copies;
    double clocks = 0;
    if (!GemmPlanner(realignment.call(), table_, device_).choose_by_model(fast, on_copies, clocks))
      return;
    clocks += (realignment.launches() * launch_clocks) +
              (realignment.bytes() / copied_bytes_per_clock / device_.compute_units);
    realignment.reserve(on_copies.first.workspace);
    if (clocks >= in_place || on_copies.workspace().bytes() > room) return;
    index = fast;
    launches = on_copies;
    launches.realignment = realignment;
  }

  [[nodiscard]] double estimate(const Config& config, const GemmWork& work) const {
    const int split_k = split_k_of(call_, work);
    if (work.most_tiles * split_k > max_extent) return unfit;
    const GemmKind& kind = call_.kind;
    const double items = work.likely_tiles * split_k;
    const double steps = work.mean_steps / split_k;
    const int bits = 8 * kind.b.element_bytes / kind.b.element_values;
    if (mixes_inputs(config, kind))
      return estimate_mixed_input_clocks(config, device_, items, steps);
    if (config.loader == Loader::stream)
      return estimate_stream_clocks(config, device_, items, steps, bits);
    const int widened_rows = (is_widened(config.target, kind, 0) ? config.tile_m : 0) +
                             (is_widened(config.target, kind, 1) ? config.tile_n : 0);
    const Rates rates = rates_of(config.target);
    const bool has_nibbles = kind.a.element_values + kind.b.element_values == 4;
    const double product_cost =
        kind.has_bytes() && widened_rows == 0
            ? 2 * rates.products / (has_nibbles ? rates.nibble_products : rates.byte_products)
            : 1;
    return estimate_clocks(config, device_, items, steps, 0, widened_rows, product_cost);
  }

  /// AMD's tiles of few rows are too short-lived to share weights in an XCD's L2. Where groups
  /// would take several of them, only Loader::element should be a worse choice.
  [[nodiscard]] double rereading_penalty(const Config& config, const GemmWork& work) const {
    if (config.target == Target::sm_90 || config.tile_m >= 64) return 1;
    Config taller = config;
    taller.tile_m = 64;
    return work.likely_tiles > 1.25 * measure(call_, taller).likely_tiles ? 4 : 1;
  }

  Status lay_out_all(const Config& config, const GemmWork& work, GemmLaunches& launches) const {
    launches = GemmLaunches{};
    COHORT_DETAIL_TRY(lay_out(call_, config, work, launches.first));
    if (call_.form != Form::device_list) return {};
    const Config& general = table_[general_config(table_, device_.target)];
    // The leftovers include the groups too large for split-K's workspace.
    GemmCall unsplit = call_;
    unsplit.kbatch = 1;
    return lay_out(unsplit, general, measure(unsplit, general), launches.leftovers);
  }

  const GemmCall& call_;
  std::span<const Config> table_;
  Device device_;
};

}  // namespace cohort::detail
