// A kernel of your own from cohort's blocks. You write a Problem, which turns tile numbers into
// views; cohort supplies the loaders, the pipeline, the matrix instructions and the store.
// docs/composing.md describes both concepts.
#pragma once

#include <cstdint>

#include "cohort/kernel/concepts.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/tile/view/matrix.hpp"

namespace cohort {

/// Numbers the tiles of an m x n result so that those in flight share their operands in the L2.
class TileOrder {
 public:
  struct Corner {
    int row;
    int column;
  };

  COHORT_HOST_DEVICE constexpr TileOrder(int m, int n, TileShape shape)
      : m_(m), n_(n), shape_(shape) {}

  [[nodiscard]] COHORT_HOST_DEVICE constexpr std::int64_t count() const {
    return std::int64_t{detail::ceil_div(m_, shape_.m)} * detail::ceil_div(n_, shape_.n);
  }

  /// For a tile below count().
  [[nodiscard]] COHORT_HOST_DEVICE constexpr Corner corner(int tile) const {
    const detail::TileCorner found = detail::banded_corner(tile, m_, n_, shape_);
    return {found.row, found.column};
  }

 private:
  int m_;
  int n_;
  TileShape shape_;
};

/// The part of a row-major matrix from `corner` on, stored in vectors if its alignment allows.
template <class T>
COHORT_DEVICE MatrixOutput<T> row_major_output(T* corner, std::int64_t stride, int rows,
                                               int columns) {
  constexpr int run = detail::chunk_elements<T>;
  const bool vectors =
      detail::is_aligned(corner, detail::chunk_bytes) && stride % run == 0 && columns % run == 0;
  return {corner, stride, 1, rows, columns, vectors};
}

/// Enqueues a persistent kernel over the Problem's tiles, with a pinned configuration.
template <Config config, class Problem, class Params>
Status run_tiles(const Params& params, Stream stream = {}) {
  static_assert(detail::is_buildable<config>() &&
                detail::is_problem<Problem, Params, config.loader>());
  const std::int64_t tiles = Problem::tiles(params, TileShape{config.tile_m, config.tile_n});
  Device device{};
  COHORT_DETAIL_TRY(detail::check_extent(tiles, "tiles"));
  COHORT_DETAIL_TRY(current_device(device));
  COHORT_DETAIL_TRY(detail::check_target(config, device));
  if constexpr (detail::is_enabled(config.target)) {
    return detail::launch_tiles<config, Problem>(params, {tiles}, nullptr, device, stream);
  } else {
    return {};
  }
}

namespace detail {

/// One for each Target, in its order. They fit any Problem with that loader.
inline constexpr Config vector_tile_configs[] = {
    {Target::gfx942, 128, 128, 2, 2, 1, Loader::vector, 2},
    {Target::gfx950, 128, 128, 2, 2, 2, Loader::vector, 2},
    {Target::gfx1250, 128, 128, 4, 2, 2, Loader::vector, 2},
    {Target::sm_90, 128, 128, 2, 1, 5, Loader::vector}};
inline constexpr Config element_tile_configs[] = {
    {Target::gfx942, 64, 64, 2, 2, 2, Loader::element, 2},
    {Target::gfx950, 64, 64, 2, 2, 2, Loader::element, 2},
    {Target::gfx1250, 64, 64, 4, 2, 2, Loader::element, 2},
    {Target::sm_90, 64, 64, 1, 1, 3, Loader::element}};

template <Loader loader>
inline constexpr const auto& tile_configs =
    loader == Loader::element ? element_tile_configs : vector_tile_configs;

}  // namespace detail

/// The same with a configuration for the current device. Loader::element takes any view;
/// Loader::vector is many times faster, and trusts that the views are aligned.
template <class Problem, Loader loader = Loader::element, class Params>
Status run_tiles(const Params& params, Stream stream = {}) {
  Device device{};
  COHORT_DETAIL_TRY(current_device(device));
  return detail::with_index<detail::tile_configs<loader>>(
      static_cast<std::size_t>(device.target), [&](auto index) {
        constexpr Config config = detail::tile_configs<loader>[decltype(index)::value];
        return run_tiles<config, Problem>(params, stream);
      });
}

}  // namespace cohort
