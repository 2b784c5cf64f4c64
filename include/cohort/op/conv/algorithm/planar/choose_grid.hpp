// Picks the planar kernels' tile and grid, by a model of their time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/conv/algorithm/planar/geometry.hpp"

namespace cohort::detail {

struct PlanarGrid {
  PlanarExtents tile{};
  int splits = 1;
  int resident = 1;  ///< Blocks on a CU or SM at once.
  double clocks = unfit;
};

class PlanarGridChooser {
 public:
  PlanarGridChooser(const PlanarGeometry& planar, const ConvCall& call)
      : planar_(planar), device_(call.device), pinned_splits_(call.pinned_splits) {}

  /// Its clocks are `unfit` if not even one strip's rows fit shared memory.
  [[nodiscard]] PlanarGrid best() const {
    // Several blocks on a unit hide each other's loads, so all of its memory is the last resort.
    const int capacity = shared_capacity(device_.target);
    PlanarGrid best;
    for (const bool is_alone : {false, true}) {
      for (const int strip : {short_strip, long_strip}) {
        if (strip == long_strip && planar_.is_weight()) continue;
        const int blocks = planar_resident_blocks(strip, planar_.is_weight());
        const int share =
            max((capacity / blocks) - reserved_shared_bytes(device_.target), 32 * 1024);
        weigh_tiles(strip, is_alone ? capacity : share, best);
      }
      if (best.clocks != unfit) break;
    }
    // The other algorithms' estimates leave out the start of a kernel too.
    best.clocks -= 2 * round_trip_clocks;
    return best;
  }

 private:
  static constexpr double round_trip_clocks = 1200;
  // Instructions, as counted in the kernels' code for sm_90.
  static constexpr double for_tile = 300;
  static constexpr double for_chunk = 10;
  static constexpr double for_scattered_chunk = 60;
  static constexpr double for_place = 110;
  static constexpr double for_row = 4;
  static constexpr double for_plane = 90;
  static constexpr double for_run = 35;
  static constexpr double for_slice = 35;
  static constexpr double for_column = 8;
  static constexpr double for_value = 3;
  static constexpr double for_result = 4;
  static constexpr double for_weight = 80;

  static constexpr double most_partial_bytes = 32 << 20;

  /// The largest count from 1 to `most` that `fits`, or 0.
  template <class Fits>
  static int largest(int most, const Fits& fits) {
    int least = 0;
    while (least < most) {
      const int middle = most - ((most - least) / 2);
      if (fits(middle)) {
        least = middle;
      } else {
        most = middle - 1;
      }
    }
    return least;
  }

  /// The least size that makes no more parts than `size` does.
  static int evened(int whole, int size) { return ceil_div(whole, ceil_div(whole, size)); }

  void weigh_tiles(int strip, int budget, PlanarGrid& best) const {
    const auto fits = [&](const PlanarExtents& tile) {
      return planar_.shared_bytes(tile) <= budget;
    };
    const int all_groups = planar_.conv().groups;
    const int most_groups =
        min(all_groups, planar_.is_weight() ? planar_threads / planar_.group_jobs() : budget);
    const int height = planar_.result().sizes[1];
    // A band holds whole strips of every set, unless the dilation is so large that they do not fit.
    const int whole_strips = strip * planar_.row_step();
    for (int depths = planar_.result().sizes[0];; depths = ceil_div(depths, 2)) {
      const auto band = [&](int count) { return min(count * whole_strips, height); };
      const int all = ceil_div(height, whole_strips);
      const int count = largest(all, [&](int n) { return fits({1, depths, band(n), strip}); });
      const int rows = count > 0
                           ? band(evened(all, count))
                           : largest(band(1), [&](int n) { return fits({1, depths, n, strip}); });
      if (rows > 0) {
        // Fewer groups make more blocks, and may fill the threads' last round better.
        int groups = largest(most_groups, [&](int n) { return fits({n, depths, rows, strip}); });
        for (; groups > 0; groups = groups * 3 / 4) {
          groups = evened(all_groups, groups);
          weigh_splits({groups, depths, rows, strip}, best);
        }
      }
      if (depths == 1) break;
    }
  }

  /// What one thread issues before its loop over planes or columns, and in each turn.
  struct LoopCost {
    double before;
    double turn;
  };

  [[nodiscard]] LoopCost loop_cost(int strip) const {
    const auto& axes = planar_.conv().axes;
    const double taps = 1.0 * axes[1].filter / (planar_.tap_sets() * planar_.set_runs());
    const double column = for_column + (for_value * (strip + taps - 1)) + (taps * strip);
    if (planar_.is_weight()) {
      return {for_place + (for_row * (strip + taps - 1)),
              (for_value * strip) + (column * min(axes[2].filter, held_columns))};
    }
    // Backwards, a result meets only one in `stride` taps along each axis.
    const auto met = [&](int i, int count) {
      return 1.0 * count / (planar_.is_mirrored() ? axes[i].stride : 1);
    };
    const double window = for_row * (strip + longest_run - 1);
    const double runs = met(1, planar_.tap_sets() * planar_.set_runs());
    const double slices = planar_.source().channels * met(0, axes[0].filter);
    const double slice = for_slice + (std::ceil(met(2, axes[2].filter)) * (column + taps));
    return {for_place + window,
            for_plane + (for_result * strip) +
                (runs * (for_run + (runs > 1 ? window : 0) + (slices * slice)))};
  }

  /// Sets the tile's loop lanes, and gives the instructions of its arithmetic.
  double share_loop(PlanarExtents& tile) const {
    const ImageGeometry& result = planar_.result();
    const bool is_weight = planar_.is_weight();
    const int jobs = is_weight ? tile.groups * planar_.group_jobs() : 1;
    const int lanes = planar_threads / jobs;
    const int places = tile.depths * planar_.strips(tile) * (is_weight ? 1 : result.sizes[2]);
    const int turns = is_weight ? result.sizes[2] : tile.groups * result.channels;
    const LoopCost cost = loop_cost(tile.strip);
    double least = unfit;
    for (const int rounds : {1, 2, 3, 4}) {
      const int sharing = std::clamp(rounds * lanes / places, 1, turns);
      const int items = places * sharing;
      // A wave with nothing to do issues nothing, but others can use only some of its time.
      const int busy = round_up(is_weight ? ceil_div(items, lanes) * lanes * jobs : items,
                                wave_size(device_.target));
      const double threads = (busy + (1.0 * ceil_div(items, lanes) * planar_threads)) / 2;
      const double all = threads * (cost.before + (ceil_div(turns, sharing) * cost.turn));
      if (all < least) {
        least = all;
        tile.loop_lanes = sharing;
      }
    }
    return least;
  }

  void weigh_splits(PlanarExtents tile, PlanarGrid& best) const {
    const ConvGeometry& conv = planar_.conv();
    const ImageGeometry& source = planar_.source();
    const ImageGeometry& result = planar_.result();
    const bool is_weight = planar_.is_weight();
    const int tiles = planar_.tiles(tile);
    const int group_blocks = ceil_div(conv.groups, tile.groups);
    const int resident =
        min(planar_resident_blocks(tile.strip, is_weight),
            static_cast<int>(shared_capacity(device_.target) / planar_.shared_bytes(tile)));

    // These shares of the peaks are an H100's.
    const Rates rates = rates_of(device_.target);
    const double instructions_per_clock = rates.vector_lanes * 25 / 32;
    const double halo_bytes_per_clock = rates.loaded_bytes * 2 / 3;
    const double group_bytes = 1.0 * tile.groups * planar_.element_bytes();
    const double loaded = group_bytes * source.channels * planar_.source_band(0, tile.depths) *
                          planar_.source_band(1, tile.rows) * source.sizes[2];
    const double own = group_bytes * source.channels * source.pixels() * conv.batch / tiles;
    const double results = group_bytes * result.channels * result.pixels() * conv.batch / tiles;
    const double memory =
        ((own + results) / rates.memory_bytes) + (max(loaded - own, 0.0) / halo_bytes_per_clock);

    const double copying = (planar_.is_contiguous(tile) ? for_chunk : for_scattered_chunk) *
                           (loaded + results) / chunk_bytes;
    const double issue =
        ((planar_threads * for_tile) + copying + share_loop(tile)) / instructions_per_clock;

    const double group_weights = 1.0 * result.channels * source.channels * conv.taps();
    const double once = for_weight * tile.groups * group_weights / instructions_per_clock;
    const double split_bytes = is_weight ? sizeof(float) * conv.groups * group_weights : 0;
    if (split_bytes > most_partial_bytes) return;
    int most_splits = pinned_splits_ == 0 ? tiles : min(tiles, pinned_splits_);
    if (is_weight)
      most_splits = min(most_splits, static_cast<int>(most_partial_bytes / split_bytes));

    // A grid that fills the device a whole number of times leaves no unit idle at the end.
    for (const int fills : {1, 2, 3, 4, 8}) {
      const int splits =
          std::clamp(fills * resident * device_.compute_units / group_blocks, 1, most_splits);
      const double unit_blocks = std::ceil(1.0 * group_blocks * splits / device_.compute_units);
      const double block_tiles = ceil_div(tiles, splits);
      // A block's own loads and arithmetic follow each other, and only other blocks overlap them.
      const double busy = unit_blocks * ((block_tiles * max(issue, memory)) + once);
      const double chain =
          std::ceil(unit_blocks / resident) *
          ((block_tiles * (issue + memory + round_trip_clocks)) + once + round_trip_clocks);
      const double reduction =
          is_weight ? 2 * splits * split_bytes / halo_bytes_per_clock / device_.compute_units : 0;
      const double clocks = std::cbrt((busy * busy * busy) + (chain * chain * chain)) + reduction;
      if (clocks < best.clocks) best = {tile, splits, resident, clocks};
    }
  }

  const PlanarGeometry& planar_;
  Device device_;
  int pinned_splits_;
};

}  // namespace cohort::detail
