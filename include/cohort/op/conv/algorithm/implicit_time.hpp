// A model of implicit GEMM's time, by which its tile and splits are chosen.
#pragma once

#include <algorithm>
#include <cmath>

#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"

namespace cohort::detail {

/// What a launch that packs the filter adds.
inline constexpr double clocks_to_pack = 6500;

struct ImplicitWork {
  double items;
  double steps;               ///< Of each.
  double product_cost;        ///< The time of a step's products over that in 16 bits.
  int gathered_rows = 0;      ///< Of a stage, by threads.
  int shared_rows = 0;        ///< Those that a cluster loads once for two blocks.
  bool splits_lines = false;  ///< TMA's boxes lie across lines of memory.
  bool packs_filter = false;
  bool stores_elements = false;
  /// With several phases: the items of the one with the most taps, and their steps.
  double long_items = 0;
  double long_steps = 0;
  int uses_of_a = 1;  ///< The steps that read each tile of A.
  int b_lines = 0;    ///< Those that a step loads, if fewer than the tile has.
};

/// The larger one, or a little more where they are close and so hinder each other.
inline double overlapped(double first, double second) {
  return std::sqrt(std::hypot(first * first, second * second));
}

/// The constants for sm_90 are fitted to an H100's times of each tile on forty dense layers.
inline double implicit_clocks(const ConvCall& call, const Config& config,
                              const ImplicitWork& work) {
  constexpr double stored_elements_per_clock = 1.5;
  const bool is_weight = call.direction == ConvDirection::backward_weight;
  const bool is_hopper = config.target == Target::sm_90;
  const double units = call.device.compute_units;
  const double area = config.tile_m * config.tile_n;
  const double added_values_per_clock = is_hopper ? 1.6 : 2;
  const double rows = min(config.tile_m, call.conv.output.channels * call.conv.groups);
  const double partials = work.items * (is_hopper ? rows * config.tile_n : area);
  const double other_launch = is_weight ? partials / added_values_per_clock / units
                                        : (work.packs_filter ? clocks_to_pack : 0);
  if (!is_hopper || config.loader == Loader::element) {
    const bool is_slowed = work.stores_elements && config.loader != Loader::element;
    return other_launch + (is_slowed ? work.items * area / stored_elements_per_clock / units : 0) +
           estimate_clocks(config, call.device, work.items, work.steps, work.gathered_rows, 0,
                           work.product_cost);
  }

  const double lines =
      (1.0 * config.tile_m / work.uses_of_a) + (work.b_lines != 0 ? work.b_lines : config.tile_n);
  const double load =
      (lines - (work.shared_rows / 2.0)) * (work.splits_lines ? 3.3 : (is_weight ? 2.58 : 2.42));
  // Each wgmma reads its 64 rows of A and its share of B from shared memory.
  const double shared =
      0.91 * (lines + (config.tile_m / 64.0 * ((64 * config.waves_n) + config.tile_n)));
  const double gather =
      work.gathered_rows == 0 ? 0 : 250 + (work.gathered_rows * (is_weight ? 6.2 : 3.6));
  // The largest tiles have no room for a spare stage, which would load on during the store.
  const double stalls = !is_weight && area >= 128 * 256 ? 1.028 : 1;
  const double step =
      stalls * overlapped(std::max({load, shared, gather}), work.product_cost * area / 39);
  const double store = (area / (work.stores_elements ? stored_elements_per_clock : 9.25)) + 70;
  // One block's store overlaps the products of another on its unit.
  const double tile = (work.steps * step) + (store / (config.blocks_per_unit == 1 ? 1 : 2.3));
  // The blocks of a last, partial round are a little faster.
  const double whole =
      std::ceil(work.items / units / config.blocks_per_unit) * config.blocks_per_unit;
  const double rounds = (0.87 * whole) + (0.13 * std::max(work.items / units, 1.0));
  // A unit that gets one long item more than the others ends later by its surplus of steps.
  const double long_share = work.long_items / units;
  const double uneven =
      (std::ceil(long_share) - long_share) * std::max(work.long_steps - work.steps, 0.0) * step;
  // Too few blocks cannot keep the memory busy.
  const double idle =
      std::max((units * config.blocks_per_unit / std::max(work.items, 1.0)) - 1, 0.0);
  return other_launch + uneven +
         overlapped(rounds * tile, call.memory_clocks() * (1 + (0.04 * idle)));
}

}  // namespace cohort::detail
