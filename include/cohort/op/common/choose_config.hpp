// Picks a configuration from a table by a model of its time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <limits>
#include <span>
#include <type_traits>

#include "cohort/core/config.hpp"
#include "cohort/core/rates.hpp"
#include "cohort/runtime/device.hpp"

namespace cohort::detail {

/// The clocks in which AMD's waves read a step from shared memory, and it is written there.
inline double shared_clocks(const Config& config) {
  const int lines = (config.tile_m * (config.waves_n + 1)) + (config.tile_n * (config.waves_m + 1));
  return config.target == Target::sm_90 ? 0
                                        : lines * step_bytes / rates_of(config.target).shared_bytes;
}

/// Rough clocks that a device needs for `items` tiles of `steps` K steps each. `product_cost` is
/// the time of a step's products over that in 16 bits.
inline double estimate_clocks(const Config& config, const Device& device, double items,
                              double steps, int gathered_rows = 0, int widened_rows = 0,
                              double product_cost = 1) {
  constexpr double stored_values_per_clock = 16;
  constexpr double clocks_between_tiles = 500;
  constexpr double element_slowdown = 8;
  // What AMD reports that ping-pong gained on a large tile. Two blocks on a unit overlap anyway.
  constexpr double lockstep_slowdown = 1.17;
  const Rates rates = rates_of(config.target);
  const double widened_values_per_clock = rates.vector_lanes / 8;
  const double area = config.tile_m * config.tile_n;
  const int loaded_rows = config.tile_m + config.tile_n;
  const double load = loaded_rows * step_bytes / rates.loaded_bytes *
                      (config.loader == Loader::element ? element_slowdown : 1);
  const double gather = gathered_rows == 0 ? 0 : 600 + (2 * gathered_rows);
  const bool is_lockstep = config.target != Target::sm_90 && config.main_loop == MainLoop::plain &&
                           config.blocks_per_unit == 1;
  const double bound =
      std::max({product_cost * area * 64 / rates.products, load, gather,
                widened_rows * 64 / widened_values_per_clock, shared_clocks(config)});
  // AMD's waves move their own operands, so its best kernels have the largest tiles even where a
  // smaller one's transfers would fit behind the products.
  const double exposed = config.target == Target::sm_90 ? 0 : (load + shared_clocks(config)) / 4;
  const double step = (bound + exposed) * (is_lockstep ? lockstep_slowdown : 1);
  // While one block stores, another on the same CU or SM goes on.
  const double pause = (area / stored_values_per_clock) + clocks_between_tiles;
  const double tile = (steps * step) + (pause / config.blocks_per_unit);
  return std::ceil(items / device.compute_units) * tile;
}

/// The same for Loader::stream, whose blocks on one unit share its rates.
inline double estimate_stream_clocks(const Config& config, const Device& device, double items,
                                     double steps, int weight_bits) {
  const double loaded_bytes_per_clock = rates_of(config.target).loaded_bytes;
  const double widened_values_per_clock = rates_of(config.target).vector_lanes * 9 / 64;
  constexpr double clocks_between_tiles = 2000;
  const double load =
      8.0 * ((config.tile_n * weight_bits) + (config.tile_m * 16)) / loaded_bytes_per_clock;
  const double widening = weight_bits < 16 ? config.tile_n * 64 / widened_values_per_clock : 0;
  const double tile =
      (steps * std::max(load, widening)) + (clocks_between_tiles / config.blocks_per_unit);
  return std::ceil(items / device.compute_units) * tile;
}

/// The same for MixedInputPipeline, in which widening overlaps the products only in part.
inline double estimate_mixed_input_clocks(const Config& config, const Device& device, double items,
                                          double steps) {
  constexpr double products_per_clock = 2048;
  constexpr double widened_values_per_clock = 27;
  constexpr double stored_values_per_clock = 8;
  constexpr double clocks_to_start = 3000;
  const double area = config.tile_m * config.tile_n;
  const double step =
      std::hypot(area * 64 / products_per_clock, config.tile_n * 64 / widened_values_per_clock);
  const double tile = (steps * step) + (area / stored_values_per_clock);
  // A block runs little faster for having its SM to itself.
  const double least = config.blocks_per_unit == 1 ? 1 : 0.8 * config.blocks_per_unit;
  return clocks_to_start + (std::max(std::ceil(items / device.compute_units), least) * tile);
}

inline constexpr double unfit = std::numeric_limits<double>::infinity();

/// The index of the device's configuration with the least `clocks(index)`.
template <class Clocks>
std::size_t fastest(std::span<const Config> table, const Device& device, const Clocks& clocks) {
  std::size_t best = table.size();
  double least = unfit;
  for (std::size_t index = 0; index < table.size(); ++index) {
    if (table[index].target != device.target) continue;
    const double time = clocks(index);
    // If nothing fits, Loader::element has the fewest rules, so its refusal says the most.
    if (time < least || (least == unfit && table[index].loader == Loader::element)) {
      best = index;
      least = time;
    }
  }
  return best;
}

/// An entry that names no target serves all.
template <class Entry>
constexpr bool is_compiled([[maybe_unused]] const Entry& entry) {
  if constexpr (requires { entry.target; }) return is_enabled(entry.target);
  return true;
}

/// Calls `action` with the index as a type, so that it can instantiate that entry's kernel.
template <const auto& table, std::size_t index = 0, class Action>
Status with_index(std::size_t chosen, const Action& action) {
  if constexpr (index == std::size(table)) {
    return Status(StatusCode::no_device, "no configuration was compiled for this device");
  } else {
    if constexpr (is_compiled(table[index])) {
      if (chosen == index) return action(std::integral_constant<std::size_t, index>{});
    }
    return with_index<table, index + 1>(chosen, action);
  }
}

}  // namespace cohort::detail
