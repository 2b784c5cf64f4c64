// Orders of work that keep what neighbouring blocks read in one L2.
#pragma once

#include "cohort/core/math.hpp"
#include "cohort/tile/view.hpp"

namespace cohort::detail {

/// Blocks go to the dies in turn. This renumbers them so that each die gets a consecutive range.
COHORT_HOST_DEVICE constexpr int gather_by_die(int block, int blocks, int dies) {
  const int die = block % dies;
  return (die * (blocks / dies)) + lesser(die, blocks % dies) + (block / dies);
}

struct TileCorner {
  int row;
  int column;
};

/// Walks an m x n matrix in bands of equal height, down each column of a band in turn, so that the
/// tiles in flight cover a square.
COHORT_HOST_DEVICE constexpr TileCorner banded_corner(int tile, int m, int n, TileShape shape) {
  constexpr unsigned band_rows = 2048;
  const auto index = static_cast<unsigned>(tile);
  const auto down = ceil_div<unsigned>(m, shape.m);
  const auto across = ceil_div<unsigned>(n, shape.n);
  const unsigned full_height = ceil_div(down, ceil_div<unsigned>(m, band_rows));
  const unsigned top = index / (full_height * across) * full_height;
  const unsigned height = lesser(full_height, down - top);
  const unsigned in_band = index - (top * across);
  return {static_cast<int>(top + (in_band % height)) * shape.m,
          static_cast<int>(in_band / height) * shape.n};
}

}  // namespace cohort::detail
