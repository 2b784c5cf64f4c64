#include "cohort/pipeline/scheduler/tile_order.hpp"

#include <gtest/gtest.h>

#include <set>
#include <utility>

namespace cohort::test {
namespace {

constexpr TileShape shape{128, 256};

template <class Check>
void for_each_matrix(const Check& check) {
  for (int down = 1; down <= 70; ++down) {
    for (int across = 1; across <= 6; ++across) {
      check((down * shape.m) - 5, (across * shape.n) - 8, down * across);
    }
  }
}

template <bool for_clusters>
void expect_each_tile_once(int m, int n, int tiles) {
  std::set<std::pair<int, int>> seen;
  for (int tile = 0; tile < tiles; ++tile) {
    const detail::TileCorner corner = detail::banded_corner<for_clusters>(tile, m, n, shape);
    ASSERT_TRUE(corner.row < m && corner.row % shape.m == 0 && corner.column < n &&
                corner.column % shape.n == 0);
    seen.emplace(corner.row, corner.column);
  }
  EXPECT_EQ(std::ssize(seen), tiles) << m << " x " << n;
}

TEST(TileOrder, VisitsEachTileOnce) {
  for_each_matrix(expect_each_tile_once<false>);
  for_each_matrix(expect_each_tile_once<true>);
}

TEST(TileOrder, TwinsAgreeOnTheOperandThatTheyShare) {
  for_each_matrix([](int m, int n, int tiles) {
    for (int tile = 0; tiles % 2 == 0 && tile < tiles; ++tile) {
      const detail::TileCorner own = detail::banded_corner<true>(tile, m, n, shape);
      const detail::TileCorner twin = detail::banded_corner<true>(tile ^ 1, m, n, shape);
      ASSERT_EQ(own.peer_is_beside, own.row == twin.row) << m << " x " << n << ", tile " << tile;
      ASSERT_NE(own.peer_is_beside, own.column == twin.column) << m << " x " << n << ", " << tile;
    }
  });
}

}  // namespace
}  // namespace cohort::test
