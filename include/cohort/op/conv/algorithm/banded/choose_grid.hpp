// Picks the banded kernels' tile and grid, by a model of their time.
#pragma once

#include <algorithm>
#include <cmath>

#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/conv/algorithm/banded/geometry.hpp"

namespace cohort::detail {

struct BandedGrid {
  BandedExtents tile{};
  int splits = 1;
  int resident = 1;  ///< Blocks on a CU or SM at once.
  double clocks = unfit;
};

class BandedGridChooser {
 public:
  BandedGridChooser(const ConvCall& call, bool is_channels_last)
      : call_(call), banded_(call), is_channels_last_(is_channels_last) {}

  /// Its clocks are `unfit` if no tile fits shared memory.
  [[nodiscard]] BandedGrid best() const {
    BandedGrid best;
    for_each_tile([&](const BandedExtents& tile) {
      if (const BandedGrid grid = weigh(tile); grid.clocks < best.clocks) best = grid;
    });
    return best;
  }

 private:
  template <class Visit>
  void for_each_tile(const Visit& visit) const {
    // As long as `most` allows, but no longer than is needed for that number of tiles.
    const auto even = [](int size, int most) { return ceil_div(size, ceil_div(size, most)); };
    const int unit = banded_.is_weight() ? 8 : banded_side;
    for (int lines = banded_.is_weight() ? banded_side : banded_lines;
         lines <= (banded_.is_weight() ? 4 : 1) * banded_lines; lines *= 2) {
      for (int along = 1; along <= min(lines, banded_lines); along *= 2) {
        const int columns = round_up(even(banded_.width(), along * banded_side), unit);
        const int row_lines = ceil_div(columns, banded_side);
        const int rows = even(banded_.height(), lines / row_lines);
        const int images = min(lines / (row_lines * rows), banded_.near_images());
        for (int channels = 2; channels <= BandedGeometry::most_channels; channels *= 2)
          visit(BandedExtents{channels, images, rows, columns});
        if (columns >= banded_.width()) break;
      }
    }
  }

  [[nodiscard]] BandedGrid weigh(const BandedExtents& tile) const {
    constexpr double launch_clocks = 4500;
    const int units = call_.device.compute_units;
    BandedGrid grid{tile};
    grid.resident = min(blocks_that_fit(call_.device.target, banded_.shared_bytes(tile)),
                        banded_blocks_per_unit);
    if (grid.resident == 0) return grid;
    const int tiles = banded_.tiles(tile);
    const int wanted = banded_.is_weight() && call_.pinned_splits != 0
                           ? call_.pinned_splits
                           : max(units * grid.resident / banded_.channel_blocks(tile), 1);
    const int block_tiles = ceil_div(tiles, min(wanted, tiles));
    grid.splits = ceil_div(tiles, block_tiles);
    const double blocks = std::ceil(1.0 * banded_.channel_blocks(tile) * grid.splits / units);
    const double busy =
        blocks * block_tiles * tile_clocks(tile, min<double>(blocks, grid.resident));
    grid.clocks =
        std::hypot(busy, call_.memory_clocks()) + (launch_clocks * (banded_.is_weight() ? 2 : 1));
    return grid;
  }

  /// A unit's time for a tile: the work of its parts, and the latencies that its blocks cannot hide
  /// from each other. The clocks are those seen on an H100.
  [[nodiscard]] double tile_clocks(const BandedExtents& tile, double resident) const {
    constexpr double round_trip_clocks = 800;
    constexpr double step_latency = 100;
    constexpr double channel_latency = 2000;
    const Target target = call_.device.target;
    const Rates rates = rates_of(target);
    const double steps = banded_.band_rows(tile) * banded_.steps(tile);
    // A step reads its lines, and about one and a half atoms' bytes of taps.
    const double atom_values = banded_side * banded_.step_values();
    const double step = max((banded_.atoms() + 1.5) * atom_values * 2 / rates.shared_bytes,
                            banded_.atoms() * atom_values * banded_side / rates.products);
    const double values =
        tile.channels * (banded_.patch_values(tile) + (tile.images * tile.rows * tile.columns));
    const double instructions_per_value = is_channels_last_ ? 5 : 20;
    const double work = (tile.channels * steps * step) +
                        (values * instructions_per_value / rates.vector_lanes) + line_clocks(tile);

    const double in_flight = banded_threads * (is_channels_last_ ? 16 : min(tile.channels, 8));
    const int turns = ceil_div(tile.channels, banded_threads / wave_size(target));
    const double latencies = (std::ceil(values / in_flight) * round_trip_clocks) +
                             (turns * ((steps * (step_latency + step)) + channel_latency));
    return std::hypot(work, latencies / resident);
  }

  /// With channels last, each pixel is a line of its own in the L1, however few channels are taken.
  [[nodiscard]] double line_clocks(const BandedExtents& tile) const {
    constexpr double for_line = 1.5;
    constexpr double for_partial_store = 3.5;
    if (!is_channels_last_) return 0;
    const bool stores_partly =
        !banded_.is_weight() && tile.channels < BandedGeometry::most_channels;
    const double own = tile.images * tile.rows * min(tile.columns, banded_.width());
    return (banded_.source_pixels(tile) * for_line) +
           (own * (stores_partly ? for_partial_store : for_line));
  }

  const ConvCall& call_;
  BandedGeometry banded_;
  bool is_channels_last_;
};

}  // namespace cohort::detail
