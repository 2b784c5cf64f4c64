// The loaders of aligned operands on sm_90, where one warpgroup does all the loading.
#pragma once

#include <cstddef>
#include <type_traits>

#include "cohort/arch/nvidia/copy.hpp"
#include "cohort/tile/load/late_element.hpp"
#include "cohort/tile/view/expert.hpp"

namespace cohort::detail {

inline constexpr int producer_threads = mma_group_size(Target::sm_90);

/// cp.async, 16 bytes a thread.
template <class View, int rows>
class CpAsyncLoader {
 public:
  using Tile = SharedTile<Target::sm_90, typename View::Element, View::major, rows>;
  static constexpr Arrival arrival = Arrival::copies;

  COHORT_DEVICE explicit CpAsyncLoader(int thread) : cursors_(thread) {}
  COHORT_DEVICE void begin(const View& view) { cursors_.begin(view); }

  COHORT_DEVICE void issue(int k, int offset) const {
    const auto* origin = reinterpret_cast<const std::byte*>(cursors_.origin(k));
    cursors_.for_each(k, [&](int pass, int at, bool exists) {
      cp_async(offset + cursors_.shared_offset(pass), reinterpret_cast<const Chunk*>(origin + at),
               exists);
    });
  }

 private:
  ChunkCursors<View, Tile, producer_threads> cursors_;
};

/// 16 bytes a thread, through registers. There fp4 becomes e4m3, as sm_90 cannot multiply it.
template <class View, int rows, int threads>
class RegisterLoader {
  using T = typename View::Element;
  using Cursors = ChunkCursors<View, SharedTile<Target::sm_90, T, View::major, rows>, threads>;

 public:
  using Tile = SharedTile<Target::sm_90, SharedElement<Target::sm_90, T>, View::major, rows>;
  static constexpr Arrival arrival = Arrival::registers;

  COHORT_DEVICE explicit RegisterLoader(int thread) : cursors_(thread) {}
  COHORT_DEVICE void begin(const View& view) { cursors_.begin(view); }

  COHORT_DEVICE void issue(int k, int /*offset*/) {
    const auto* origin = reinterpret_cast<const std::byte*>(cursors_.origin(k));
    cursors_.for_each(
        k, [&](int pass, int at, bool exists) { held_[pass] = load_chunk(origin + at, exists); });
  }

  COHORT_DEVICE void commit(int offset) const {
    COHORT_UNROLL
    for (int pass = 0; pass < Cursors::passes; ++pass) {
      if constexpr (std::is_same_v<T, fp4x2>) {
        COHORT_UNROLL
        for (int half = 0; half < 2; ++half) {
          shared_store(offset + Tile::offset(cursors_.line(pass),
                                             (2 * cursors_.element()) + (half * chunk_bytes)),
                       expand_to_chunk(held_[pass][2 * half], held_[pass][(2 * half) + 1]));
        }
      } else {
        shared_store(offset + cursors_.shared_offset(pass), held_[pass]);
      }
    }
  }

 private:
  Cursors cursors_;
  Chunk held_[Cursors::passes]{};
};

/// TMA, driven by the first thread. tma_im2col.hpp specializes it for convolutions.
template <class View, int rows>
class TmaLoader {
 public:
  using Tile = SharedTile<Target::sm_90, typename View::Element, View::major, rows>;
  static constexpr Arrival arrival = Arrival::bytes;

  COHORT_DEVICE explicit TmaLoader(int thread) : is_first_(thread == 0) {}

  /// For a caller that is the only active thread, whatever its index.
  COHORT_DEVICE static TmaLoader of(const View& view) {
    TmaLoader loader(0);
    loader.begin(view);
    return loader;
  }

  COHORT_DEVICE void begin(const View& view) {
    if (is_first_ && view.map_written_on_device && view.map != map_) acquire_tensor_map(view.map);
    map_ = view.map;
    row_ = view.map_row;
    matrix_ = view.map_matrix;
    if constexpr (ViewTraits<View>::is_paired) distance_ = view.distance;
  }

  COHORT_DEVICE void issue(int k, int offset, TmaArrival at) const {
    if (!is_first_) return;
    if constexpr (View::major == Major::k) {
      tma_load(offset, map_, k, row_, matrix_, at);
      if constexpr (ViewTraits<View>::is_paired) {
        tma_load(offset + Tile::offset(pair_rows, 0), map_, k, row_ + distance_, matrix_, at);
      }
    } else {
      COHORT_UNROLL
      for (int row = 0; row < rows; row += Tile::line_elements) {
        tma_load(offset + Tile::offset(row, 0), map_, row_ + row, k, matrix_, at);
      }
    }
  }

 private:
  bool is_first_;
  const TensorMap* map_ = nullptr;
  int row_ = 0;
  int matrix_ = 0;
  int distance_ = 0;
};

/// The loader of aligned views that goes through the registers of all `threads`.
template <Target target, class View, int rows, int threads>
using VectorLoader = RegisterLoader<View, rows, threads>;

/// The loader of A (side 0) or B (side 1).
template <Config config, class Problem, int side>
constexpr auto choose_loader() {
  using View = std::conditional_t<side == 0, typename Problem::A, typename Problem::B>;
  constexpr int rows = side == 0 ? config.tile_m : config.tile_n;
  if constexpr (config.loader == Loader::element) {
    return std::type_identity<GeneralLoader<Target::sm_90, View, rows, producer_threads>>{};
  } else if constexpr (std::is_same_v<typename View::Element, fp4x2>) {
    return std::type_identity<RegisterLoader<View, rows, producer_threads>>{};
  } else if constexpr (config.loader == Loader::box && ViewTraits<View>::is_dma) {
    return std::type_identity<TmaLoader<View, rows>>{};
  } else {
    return std::type_identity<CpAsyncLoader<View, rows>>{};
  }
}

}  // namespace cohort::detail
