// The loaders of aligned operands on sm_90, where one warpgroup does all the loading.
#pragma once

#include <cstddef>
#include <type_traits>

#include "cohort/arch/nvidia/copy.hpp"
#include "cohort/tile/element_loader.hpp"

namespace cohort::detail {

inline constexpr int loading_threads = team_size(Target::sm_90);

/// cp.async, 16 bytes a thread.
template <class View, int rows>
class ChunkLoader {
 public:
  using Tile = SharedTile<Target::sm_90, typename View::Element, View::major, rows>;
  static constexpr Arrival arrival = Arrival::copies;

  COHORT_DEVICE explicit ChunkLoader(int thread) : cursors_(thread) {}
  COHORT_DEVICE void begin(const View& view) { cursors_.begin(view); }

  COHORT_DEVICE void issue(int k, int offset) const {
    const auto* origin = reinterpret_cast<const std::byte*>(cursors_.origin(k));
    cursors_.for_each(k, [&](int pass, int at, bool exists) {
      start_chunk_copy(offset + cursors_.shared_offset(pass), origin + at, exists);
    });
  }

 private:
  ChunkCursors<View, Tile, loading_threads> cursors_;
};

/// The copy engine (TMA), driven by the first thread.
template <class View, int rows>
class BoxLoader {
 public:
  using Tile = SharedTile<Target::sm_90, typename View::Element, View::major, rows>;
  static constexpr Arrival arrival = Arrival::bytes;

  COHORT_DEVICE explicit BoxLoader(int thread) : is_first_(thread == 0) {}

  COHORT_DEVICE void begin(const View& view) {
    if (is_first_ && view.map_written_on_device && view.map != map_) acquire_tensor_map(view.map);
    map_ = view.map;
    row_ = view.map_row;
    matrix_ = view.map_matrix;
  }

  COHORT_DEVICE void issue(int k, int offset, SharedBarrier barrier) const {
    if (!is_first_) return;
    if constexpr (View::major == Major::k) {
      start_box_copy(offset, map_, k, row_, matrix_, barrier);
    } else {
      COHORT_UNROLL
      for (int row = 0; row < rows; row += Tile::line_elements) {
        start_box_copy(offset + Tile::offset(row, 0), map_, row_ + row, k, matrix_, barrier);
      }
    }
  }

 private:
  bool is_first_;
  const TensorMap* map_ = nullptr;
  int row_ = 0;
  int matrix_ = 0;
};

/// The loader of A (side 0) or B (side 1).
template <Config config, class View, class Other, int side>
constexpr auto choose_loader() {
  constexpr int rows = side == 0 ? config.tile_m : config.tile_n;
  if constexpr (config.loader == Loader::element) {
    return std::type_identity<ElementLoader<Target::sm_90, View, rows, loading_threads>>{};
  } else if constexpr (config.loader == Loader::box && HasBox<View>) {
    return std::type_identity<BoxLoader<View, rows>>{};
  } else {
    return std::type_identity<ChunkLoader<View, rows>>{};
  }
}

}  // namespace cohort::detail
