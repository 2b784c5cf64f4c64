// From the sums of the halo kernel's forward and backward-data to the result's patch.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/op/conv/arguments.hpp"
#include "cohort/op/conv/direct_sum.hpp"
#include "cohort/op/conv/halo/layout.hpp"
#include "cohort/tile/view.hpp"

namespace cohort::detail {

template <class Epilogue>
struct HaloDataParams {
  HaloConv conv;
  /// By atom of channels, step, tap and lane.
  const void* weights;
  int taps;
  bool swaps_batch;  ///< The images stand in for the height.
  Epilogue epilogue;
  DirectSum direct;
  HaloMaps maps;
};

/// A wave's part of one tile. NaN sums wait in the patch, unseen by the functor, for redo_nans.
template <Target on, class T, class Epilogue>
class HaloStore {
  using Atom = WaveAtom<on, T>;
  using Params = HaloDataParams<Epilogue>;

 public:
  using Sums = typename Atom::Sums[strip_rows];

  /// `patch` is the offset of the result's.
  COHORT_DEVICE HaloStore(const Params& params, const HaloSlab<on>& slab, int patch, int tile)
      : params_(params), slab_(slab), patch_(patch), tile_(tile) {}

  COHORT_DEVICE void stage(const HaloPhase& phase, int octet, Sums& sums) const {
    // With a functor, what could be kept from tile to tile would not fit the registers.
    const int lane = is_plain ? lane_index() : opaque(lane_index());
    COHORT_UNROLL
    for (int i = 0; i < Atom::lane_rows; ++i) {
      const Strip strip{phase, octet, Atom::sum_row(lane, i), Atom::sum_column(lane)};
      if constexpr (is_plain) {
        stage_runs(strip, i, sums);
      } else {
        stage_each(strip, i, sums);
      }
    }
  }

  /// After all of the tile's sums are staged, when their registers are free.
  COHORT_DEVICE void redo_nans() const {
    COHORT_NO_UNROLL
    for (int index = 0; index < params_.conv.octet_count / 2 * Atom::lane_rows; ++index) {
      COHORT_NO_UNROLL
      for (int n = 0; n < params_.conv.phase_count() * strip_sums; ++n) {
        const HaloStore again(reread(params_), slab_, patch_, tile_);
        const int lane = opaque(lane_index());
        again.redo({again.params_.conv.phases[n / strip_sums], index / Atom::lane_rows * 2,
                    Atom::sum_row(lane, index % Atom::lane_rows), Atom::sum_column(lane)},
                   n % strip_sums);
      }
    }
  }

 private:
  static constexpr bool is_plain = std::is_same_v<Epilogue, PassThrough>;
  static constexpr int strip_sums = strip_rows * Atom::run;
  /// Marks a NaN sum among a functor's results. This and the number below it are NaN in both types.
  static constexpr std::uint16_t waiting = 0xffff;

  /// A lane's sums in one row of an atom. They are numbered by row of the strip and channel.
  struct Strip {
    const HaloPhase& phase;
    int octet;
    int row;
    int column;
  };

  struct Place {
    PatchIndex pixel;
    int channel;
    bool exists;
  };

  COHORT_DEVICE int offset(const Strip& strip, int j) const {
    const StripPlaces& places = params_.conv.result_places;
    return patch_ + slab_.result_offset + strip.phase.offset + (2 * strip.column) +
           places.top(strip.octet, strip.row) + (j / Atom::run * places.row_pitch) +
           (2 * (j % Atom::run));
  }

  COHORT_DEVICE Place place(const Strip& strip, int j) const {
    const HaloConv& conv = params_.conv;
    const PatchIndex corner = split_index(tile_, conv.tiles);
    Place at{conv.position(strip.octet, strip.row),
             slab_.first_channel + strip.column + (j % Atom::run)};
    at.pixel.at[2] += j / Atom::run;
    at.exists = 2 * at.channel < conv.result.pixel_bytes;
    COHORT_UNROLL
    for (int axis = 0; axis < patch_axes; ++axis) {
      int& index = at.pixel.at[axis];
      index = conv.result.origin(corner, axis) + (index * conv.result_steps[axis]) +
              strip.phase.first[axis];
      at.exists &= index < conv.result.sizes[axis];
    }
    return at;
  }

  /// Applies the functor, and rounds.
  COHORT_DEVICE std::uint16_t finish(float sum, const Place& at) const {
    const auto& [image, depth, height, width] = at.pixel.at;
    std::int64_t bytes = 0;
    COHORT_UNROLL
    for (int axis = 0; axis < patch_axes; ++axis) {
      bytes += std::int64_t{at.pixel.at[axis]} * params_.conv.result.strides[axis];
    }
    const bool swaps = params_.swaps_batch;
    const ConvPosition position{swaps ? height : image, at.channel, depth,
                                swaps ? 0 : height,     width,      (bytes / 2) + at.channel};
    return lesser<std::uint16_t>(narrow<T>(params_.epilogue(sum, position)).bits, waiting - 1);
  }

  COHORT_DEVICE void stage_runs(const Strip& strip, int i, const Sums& sums) const {
    const int top = offset(strip, 0);
    COHORT_UNROLL
    for (int row = 0; row < strip_rows; ++row) {
      Vector<Vector<T, 2>, Atom::run / 2> run;
      COHORT_UNROLL
      for (int e = 0; e < Atom::run; e += 2) {
        run[e / 2] =
            narrow_pair<T>(sums[row][(i * Atom::run) + e], sums[row][(i * Atom::run) + e + 1]);
      }
      shared_store(top + (row * params_.conv.result_places.row_pitch), run);
    }
  }

  /// The sums move up through the first place, so that the functor is not compiled for each.
  COHORT_DEVICE void stage_each(const Strip& strip, int i, Sums& sums) const {
    const auto get = [&](int j) { return sums[j / Atom::run][(i * Atom::run) + (j % Atom::run)]; };
    COHORT_NO_UNROLL
    for (int j = 0; j < strip_sums; ++j) {
      const Place at = place(strip, j);
      if (at.exists) shared_store(offset(strip, j), is_nan(get(0)) ? waiting : finish(get(0), at));
      COHORT_UNROLL
      for (int to = 0; to + 1 < strip_sums; ++to) {
        sums[to / Atom::run][(i * Atom::run) + (to % Atom::run)] = get(to + 1);
      }
    }
  }

  COHORT_DEVICE void redo(const Strip& strip, int j) const {
    const Place at = place(strip, j);
    if (!at.exists) return;
    const int where = offset(strip, j);
    const auto staged = shared_load<std::uint16_t>(where);
    if (is_plain ? !is_nan(widen(bit_cast<T>(staged))) : staged != waiting) return;
    const auto& [image, depth, height, width] = at.pixel.at;
    const float sum = params_.direct.template at<T>(image, at.channel, {depth, height, width});
    shared_store(where, finish(sum, at));
  }

  const Params& params_;
  const HaloSlab<on>& slab_;
  int patch_;
  int tile_;
};

}  // namespace cohort::detail
