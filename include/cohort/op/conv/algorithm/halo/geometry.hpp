// Lays a convolution out for the halo kernels, given the shape of a tile.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "cohort/core/config.hpp"
#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/tile/view/conv_phases.hpp"
#include "cohort/tile/view/halo.hpp"

namespace cohort::detail {

struct HaloTile {
  int waves = 0;
  /// Positions along image, depth, height and width.
  std::array<int, patch_axes> extents{};
  int stages = 0;
  /// `box` is TMA. With little arithmetic, the threads' own copies can be faster.
  Loader loader = Loader::vector;
  /// In AMD's backward-weight, this many waves take the same channels and share out the steps.
  int shares = 1;

  [[nodiscard]] int threads(Target target) const { return waves * shares * wave_size(target); }
};

class HaloGeometry {
 public:
  HaloGeometry() = default;

  HaloGeometry(ConvGeometry conv, ConvDirection direction, Target target)
      : direction_(direction), target_(target) {
    // A height of 1 has no rows to slide down, so the batch takes its place.
    swaps_batch_ = conv.input.sizes[1] == 1 && conv.output.sizes[1] == 1 &&
                   conv.axes[1].filter == 1 && conv.axes[1].pad == 0;
    if (swaps_batch_) {
      for (ImageGeometry* image : {&conv.input, &conv.output}) {
        image->sizes[1] = conv.batch;
        image->strides.height = std::exchange(image->strides.batch, 0);
      }
      conv.axes[1] = {1, 1, 1, 0};
      conv.batch = 1;
    }
    conv_ = conv;
    is_possible_ = has_narrow_groups() && find_reach() && count_steps();
  }

  [[nodiscard]] bool is_possible() const { return is_possible_; }
  [[nodiscard]] ConvDirection direction() const { return direction_; }
  [[nodiscard]] bool is_backward_data() const { return direction_ == ConvDirection::backward_data; }
  [[nodiscard]] bool swaps_batch() const { return swaps_batch_; }
  [[nodiscard]] const ConvGeometry& conv() const { return conv_; }
  [[nodiscard]] const ImageGeometry& source() const {
    return is_backward_data() ? conv_.output : conv_.input;
  }
  [[nodiscard]] const ImageGeometry& result() const {
    return is_backward_data() ? conv_.input : conv_.output;
  }
  [[nodiscard]] int step_count() const { return step_count_; }
  /// The most taps of a step, and their sum over all steps.
  [[nodiscard]] int step_taps() const { return step_taps_; }
  [[nodiscard]] int all_taps() const { return all_taps_; }
  [[nodiscard]] int atoms() const {
    return ceil_div(conv_.groups * result().channels, atom_columns(target_));
  }
  [[nodiscard]] int channel_blocks(const HaloTile& tile) const {
    return ceil_div(atoms(), tile.waves);
  }

  /// The positions that tiles must cover.
  [[nodiscard]] int positions(int axis) const {
    return axis == 0 ? conv_.batch : axes_[axis - 1].counts[0].divisor();
  }

  [[nodiscard]] int source_extent(const HaloTile& tile, int axis) const {
    if (axis == 0) return tile.extents[0];
    return ((tile.extents[axis] - 1) * axes_[axis - 1].source_step) + last_[axis - 1] -
           first_[axis - 1] + 1;
  }

  [[nodiscard]] int result_extent(const HaloTile& tile, int axis) const {
    return tile.extents[axis] * (axis == 0 ? 1 : axes_[axis - 1].result_step);
  }

  /// The source chunks of the widest channel block.
  [[nodiscard]] int source_chunks(int waves) const {
    int most = 0;
    for (int atom = 0; atom < std::min(atoms(), waves * period()); atom += waves) {
      most = std::max(most, window(std::min(atom + waves, atoms()) - 1) - window(atom));
    }
    return most + window_chunks_;
  }

  [[nodiscard]] int result_chunks(int waves) const { return waves * atom_columns(target_) / 8; }

  /// The source chunks that a position brings in for each of the result's, without the halo.
  [[nodiscard]] double source_density() const {
    return static_cast<double>(axes_[0].source_step * axes_[1].source_step * axes_[2].source_step) *
           source().channels / result().channels;
  }

  struct Pitches {
    int pixel;
    int row;
  };

  /// In chunks, for a patch `width` pixels wide. An odd pitch spreads eight pixels over the banks.
  /// CDNA, and AMD's transposing reads, take two adjacent chunks of each pixel at once, so there
  /// the pitch is twice an odd number. A plain read of 64 banks also mixes the atom's two pixel
  /// groups, which should start in the same bank on gfx950, and in opposite ones on gfx1250.
  [[nodiscard]] Pitches pitches(int chunks, int width, bool is_source) const {
    const bool transposes = direction_ == ConvDirection::backward_weight;
    const Pitches odd{chunks | 1, (chunks | 1) * width};
    if (target_ == Target::sm_90 || (!is_source && !transposes)) return odd;
    if (target_ == Target::gfx1250 && !transposes)
      return {odd.pixel, round_up(odd.row + 8, 16) - 8};
    const bool skips = is_source && axes_[2].source_step == 2;
    const int pixel = skips ? odd.pixel : round_up(chunks + 2, 4) - 2;
    return {pixel, round_up(pixel * width, target_ == Target::gfx950 && !transposes ? 16 : 1)};
  }

  /// The bytes from one image of a patch to the next. TMA needs each aligned to 128 bytes.
  [[nodiscard]] int image_pitch(int bytes) const {
    return target_ == Target::sm_90 ? round_up(bytes, 128) : bytes;
  }

  struct Segments {
    int count;
    int rows;
  };

  /// What a patch's segments depend on, beside its channel block.
  struct SegmentSource {
    int columns;  ///< Of pieces, for each chunk of a pixel.
    int height;
    bool is_loaded;

    /// How a patch of `chunks` a pixel is dealt to the threads. Loads are spread over all of them.
    [[nodiscard]] Segments cut(int chunks, int threads) const {
      const int all = columns * chunks;
      if (all == 0 || (is_loaded && threads < 2 * all)) return {all, height};
      const int rows = is_loaded ? ceil_div(height, threads / all) : patch_batch;
      return {all * ceil_div(height, rows), rows};
    }
  };

  [[nodiscard]] SegmentSource segment_source(const HaloTile& tile, bool is_source) const {
    const auto extent = [&](int axis) {
      return is_source ? source_extent(tile, axis) : result_extent(tile, axis);
    };
    const ImageGeometry& image = is_source ? source() : result();
    const bool uses_tma = tile.loader == Loader::box && has_maps(image);
    return {uses_tma ? 0 : extent(0) * extent(1) * extent(3) * (chunk_bytes / alignment(image)),
            extent(2), is_source || direction_ == ConvDirection::backward_weight};
  }

  [[nodiscard]] int alignment(const ImageGeometry& image) const {
    const ImageStrides& strides = image.strides;
    const std::int64_t run = image.is_fused(conv_.groups)
                                 ? std::int64_t{conv_.groups} * image.channels
                                 : image.channels | strides.group;
    const std::int64_t all = run | strides.batch | strides.depth | strides.height | strides.width;
    const std::uint64_t bytes = (2 * static_cast<std::uint64_t>(all)) |
                                reinterpret_cast<std::uintptr_t>(image.data) | chunk_bytes;
    return static_cast<int>(bytes & (0 - bytes));
  }

  [[nodiscard]] bool has_any_map() const { return has_maps(source()) || has_maps(result()); }

  /// Whether both patches span less than 2 GiB.
  [[nodiscard]] bool is_near(const HaloTile& tile) const {
    std::int64_t source_span = 0;
    std::int64_t result_span = 0;
    for (int i = 0; i < patch_axes; ++i) {
      source_span += (source_extent(tile, i) + 1) * byte_stride(source(), i);
      result_span += result_extent(tile, i) * byte_stride(result(), i);
    }
    return std::max(source_span, result_span) <= max_extent / 2;
  }

  [[nodiscard]] HaloConv describe(const HaloTile& tile, int result_patches, int slots) const {
    HaloConv halo{.source = patch(tile, true),
                  .result = patch(tile, false),
                  .result_steps = {1},
                  .channel_blocks = FastDivisor(channel_blocks(tile)),
                  .result_group = FastDivisor(result().channels),
                  .source_group = FastDivisor(source().channels),
                  .tile_count = ceil_div(positions(0), tile.extents[0]),
                  .pixel_group_count = tile.extents[0],
                  .waves = tile.waves,
                  .stages = tile.stages,
                  .result_patches = result_patches};
    constexpr int pixel_group_sizes[] = {1, row_tile_height, pixel_group_width};
    for (int i = 0; i < spatial_axes; ++i) {
      halo.tiles[i] = FastDivisor(ceil_div(positions(i + 1), tile.extents[i + 1]));
      halo.pixel_groups[i] = FastDivisor(tile.extents[i + 1] / pixel_group_sizes[i]);
      halo.tile_count *= halo.tiles[i].divisor();
      halo.pixel_group_count *= halo.pixel_groups[i].divisor();
      halo.result_steps[i + 1] = axes_[i].result_step;
    }
    halo.source.segment_table =
        (tile.stages * halo.source.bytes) + (result_patches * halo.result.bytes);
    halo.result.segment_table =
        halo.source.segment_table + (halo.source.segments * PatchMover::segment_bytes);
    halo.ring_state =
        halo.result.segment_table + (halo.result.segments * PatchMover::segment_bytes);
    halo.source_places = places(halo, halo.source, &AxisPhases::source_step);
    halo.result_places = places(halo, halo.result, &AxisPhases::result_step);
    list_steps(halo, slots);
    return halo;
  }

 private:
  static constexpr int widest_group = 64;
  /// Of all groups together, so that an int counts the atoms of the packed filter.
  static constexpr int most_channels = 1 << 25;
  static constexpr int longest_filter = 7;
  static constexpr int longest_reach = 48;

  static std::int64_t byte_stride(const ImageGeometry& image, int axis) {
    return 2 * (axis == 0 ? image.strides.batch : image.spatial_strides()[axis - 1]);
  }

  /// The number of atoms after which the pattern of their source windows repeats.
  [[nodiscard]] int period() const {
    const int channels = result().channels * (8 / std::gcd(source().channels, 8));
    return channels / std::gcd(channels, atom_columns(target_));
  }

  [[nodiscard]] int window(int atom) const {
    return atom * atom_columns(target_) / result().channels * source().channels / 8;
  }

  /// Whether PatchMaps can describe it.
  [[nodiscard]] bool has_maps(const ImageGeometry& image) const {
    if (target_ != Target::sm_90 || alignment(image) < chunk_bytes || !image.is_fused(conv_.groups))
      return false;
    for (int i = 0; i < spatial_axes; ++i) {
      if (image.sizes[i] > 1 && image.spatial_strides()[i] <= 0) return false;
    }
    const std::int64_t last_image = (conv_.batch - 1) * byte_stride(image, 0);
    return last_image / chunk_bytes <= max_extent / 2;
  }

  [[nodiscard]] bool has_narrow_groups() const {
    const auto is_narrow = [&](const ImageGeometry& image) {
      if (image.channels > widest_group || conv_.groups * image.channels > most_channels)
        return false;
      if (!image.is_fused(conv_.groups)) return image.has_near_groups(conv_.groups);
      return image.channel_step() == 1 && alignment(image) >= 8;
    };
    return conv_.batch > 0 && is_narrow(conv_.input) && is_narrow(conv_.output);
  }

  /// Finds how far before and after a position the taps of all phases reach.
  bool find_reach() {
    for (int i = 0; i < spatial_axes; ++i) {
      const SlidingAxis& axis = conv_.axes[i];
      if (axis.stride > 2 || axis.filter > longest_filter || axis.pad > longest_reach ||
          axis.dilation * (axis.filter - 1) > longest_reach) {
        return false;
      }
      axes_[i] = is_backward_data() ? AxisPhases::of_input(axis, result().sizes[i])
                                    : AxisPhases::of_output(axis, result().sizes[i]);
      bool found = false;
      for (int index = 0; index < axes_[i].phases.divisor(); ++index) {
        const Phase phase = axes_[i].phase(index);
        if (!phase.has_taps) continue;
        const int end = phase.source_first + ((phase.taps.divisor() - 1) * axes_[i].tap_step);
        first_[i] = std::min({phase.source_first, end, found ? first_[i] : end});
        last_[i] = std::max({phase.source_first, end, found ? last_[i] : end});
        found = true;
      }
    }
    for (int atom = 0; atom < std::min(atoms(), period()); ++atom) {
      const int last_group = std::min(
          (((atom + 1) * atom_columns(target_)) - 1) / result().channels, conv_.groups - 1);
      window_chunks_ = std::max(window_chunks_,
                                ceil_div((last_group + 1) * source().channels, 8) - window(atom));
    }
    return true;
  }

  bool count_steps() {
    HaloConv halo{};
    if (!list_steps(halo, 1)) return false;
    step_count_ = halo.step_count;
    for (int i = 0; i < step_count_; ++i) {
      step_taps_ = std::max(step_taps_, halo.steps[i].taps);
      all_taps_ += halo.steps[i].taps;
    }
    return step_count_ > 0;
  }

  [[nodiscard]] Patch patch(const HaloTile& tile, bool is_source) const {
    const ImageGeometry& image = is_source ? source() : result();
    const int chunks = is_source ? source_chunks(tile.waves) : result_chunks(tile.waves);
    Patch patch{
        .corner = reinterpret_cast<std::uintptr_t>(image.data),
        .sizes = {conv_.batch, image.sizes[0], image.sizes[1], image.sizes[2]},
        .pixel_bytes = 2 * conv_.groups * image.channels,
        .group_bytes = FastDivisor(2 * image.channels),
        .group_gap = image.is_fused(conv_.groups)
                         ? 0
                         : static_cast<unsigned>(2 * (image.strides.group - image.channels)),
        .has_half_chunks = alignment(image) < chunk_bytes};
    int extents[patch_axes];
    for (int i = patch_axes - 1; i >= 0; --i) {
      extents[i] = is_source ? source_extent(tile, i) : result_extent(tile, i);
      patch.steps[i] =
          is_source ? tile.extents[i] * (i == 0 ? 1 : axes_[i - 1].source_step) : extents[i];
      patch.firsts[i] = is_source && i > 0 ? first_[i - 1] : 0;
      patch.strides[i] = static_cast<int>(byte_stride(image, i));
      patch.tile_strides[i] = static_cast<int>(byte_stride(image, i) * patch.steps[i]);
      patch.corner += byte_stride(image, i) * patch.firsts[i];
    }
    const auto [pixel, row] = pitches(chunks, extents[3], is_source);
    patch.pitches[3] = pixel * chunk_bytes;
    patch.bytes = row * chunk_bytes;
    for (int i = patch_axes - 2; i >= 0; --i) {
      patch.pitches[i] = i == 0 ? image_pitch(patch.bytes) : patch.bytes;
      patch.bytes = patch.pitches[i] * extents[i];
    }
    const Segments cut = segment_source(tile, is_source).cut(chunks, tile.threads(target_));
    patch.pieces = FastDivisor(chunks * (patch.has_half_chunks ? 2 : 1));
    patch.segment_rows = cut.rows;
    patch.segment_axes[0] = FastDivisor(extents[1]);
    patch.segment_axes[1] = FastDivisor(ceil_div(extents[2], cut.rows));
    patch.segment_axes[2] = FastDivisor(extents[3]);
    patch.segments = cut.count;
    patch.height = extents[2];
    return patch;
  }

  [[nodiscard]] RowTilePlaces places(const HaloConv& halo, const Patch& patch,
                                     int AxisPhases::* step) const {
    RowTilePlaces places{.pixel_pitch = axes_[2].*step * patch.pitches[3],
                         .row_pitch = axes_[1].*step * patch.pitches[2]};
    for (int pixel_group = 0; pixel_group < halo.pixel_group_count; ++pixel_group) {
      const PatchIndex at = halo.position(pixel_group, 0);
      places.pixel_groups[pixel_group] =
          (at.at[0] * patch.pitches[0]) + (at.at[1] * (axes_[0].*step) * patch.pitches[1]) +
          (at.at[2] * places.row_pitch) + (at.at[3] * places.pixel_pitch);
    }
    return places;
  }

  /// False if there are more than most_halo_steps.
  bool list_steps(HaloConv& halo, int slots) const {
    const int phases =
        axes_[0].phases.divisor() * axes_[1].phases.divisor() * axes_[2].phases.divisor();
    for (int index = 0; index < phases; ++index) {
      HaloPhase& listed = halo.phases[index];
      std::array<Phase, spatial_axes> phase{};
      bool has_taps = true;
      for (int i = spatial_axes - 1, rest = index; i >= 0; rest /= axes_[i--].phases.divisor()) {
        phase[i] = axes_[i].phase(rest % axes_[i].phases.divisor());
        listed.first[i + 1] = phase[i].first;
        listed.offset += phase[i].first * halo.result.pitches[i + 1];
        has_taps &= phase[i].has_taps;
      }
      const int first_step = halo.step_count;
      if (has_taps && !list_phase(phase, halo)) return false;
      list_sequences(halo, first_step, slots);
      halo.sequences[halo.sequence_count - 1].ended_phase = static_cast<std::int8_t>(index);
    }
    return true;
  }

  /// For the steps of one phase. A phase without any gets an empty sequence, which writes zeros.
  static void list_sequences(HaloConv& halo, int first_step, int slots) {
    if (first_step == halo.step_count) halo.sequences[halo.sequence_count++] = {};
    for (int step = first_step; step < halo.step_count; ++step) {
      const int taps = halo.steps[step].taps;
      if (step == first_step || step % slots == 0 || taps != halo.steps[step - 1].taps) {
        halo.sequences[halo.sequence_count++] = {0, static_cast<std::uint8_t>(taps),
                                                 static_cast<std::uint8_t>(step / slots * slots),
                                                 -1};
      }
      halo.sequences[halo.sequence_count - 1].slots |= 1U << (step % slots);
    }
  }

  /// Taps down the height share their loads if they are one position apart.
  bool list_phase(const std::array<Phase, spatial_axes>& phase, HaloConv& halo) const {
    const AxisPhases& height = axes_[1];
    const int taps = phase[1].taps.divisor();
    const int spacing = std::abs(height.tap_step);
    const int interval = height.source_step % spacing == 0 ? height.source_step / spacing : taps;
    const int per_step = direction_ == ConvDirection::backward_weight ? 2 : atom_chunks(target_);
    const int pairs = phase[0].taps.divisor() * phase[2].taps.divisor() * window_chunks_;
    for (int start = 0; start < std::min(interval, taps); ++start) {
      for (int first = 0; first < pairs; first += per_step) {
        if (halo.step_count == most_halo_steps) return false;
        HaloStep& step = halo.steps[halo.step_count++];
        step.taps = ceil_div(taps - start, interval);
        step.tap_step =
            (is_backward_data() ? -interval : interval) * height.filter_step * conv_.axes[2].filter;
        for (int i = 0; i < per_step; ++i) {
          // AMD's lanes read two chunks at once, so its padding alternates, against bank conflicts.
          const int beyond = target_ == Target::sm_90 ? 0 : std::max(first + i - (pairs - 1), 0);
          const int pair = std::max(std::min(first + i, pairs - 1) - (beyond % 2), 0);
          const int column = pair / window_chunks_;
          const int taken[] = {column / phase[2].taps.divisor(),
                               is_backward_data() ? taps - 1 - start : start,
                               column % phase[2].taps.divisor()};
          int place = pair % window_chunks_;
          int tap = 0;
          for (int axis = 0; axis < spatial_axes; ++axis) {
            const int shift =
                phase[axis].source_first + (taken[axis] * axes_[axis].tap_step) - first_[axis];
            place += shift * halo.source.pitches[axis + 1] / chunk_bytes;
            tap = (tap * conv_.axes[axis].filter) + phase[axis].filter_first +
                  (taken[axis] * axes_[axis].filter_step);
          }
          const auto put = [&](std::uint64_t& fields, int value) {
            fields |= static_cast<std::uint64_t>(value) << (16 * i);
          };
          put(step.places, place);
          put(step.first_taps, first + i < pairs ? tap : HaloStep::padding);
          put(step.chunks, pair % window_chunks_);
        }
      }
    }
    return true;
  }

  ConvGeometry conv_{};
  ConvDirection direction_{};
  Target target_{};
  AxisPhases axes_[spatial_axes]{};
  int first_[spatial_axes]{};
  int last_[spatial_axes]{};
  int window_chunks_ = 0;
  int step_count_ = 0;
  int step_taps_ = 0;
  int all_taps_ = 0;
  bool swaps_batch_ = false;
  bool is_possible_ = false;
};

}  // namespace cohort::detail
