// One way to cut forward or backward-data into tiles: how they are loaded, and how long they take.
#pragma once

#include <cmath>
#include <cstdint>

#include "cohort/op/conv/algorithm/implicit_data/geometry.hpp"
#include "cohort/op/conv/algorithm/implicit_time.hpp"
#include "cohort/op/conv/algorithm/merging.hpp"

namespace cohort::detail {

template <class T, ImageLayout layout>
class DataTiling {
 public:
  /// Its taps reuse their pixels where that is faster.
  static DataTiling of(const DataGeometry& geometry, const Config& config, int merge) {
    const DataTiling plain(geometry, config, merge, {});
    const DataTiling reusing(geometry, config, merge, geometry.possible_reuse);
    return reusing.can_reuse() && reusing.clocks() < plain.clocks() ? reusing : plain;
  }

  [[nodiscard]] int merge() const { return merge_; }
  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const TapReuse& reuse() const { return reuse_; }

  [[nodiscard]] const char* broken_rule() const {
    if (config_.loader == Loader::element) return nullptr;
    const int images = of_.conv.images_under(config_.tile_m, of_.least_pixels);
    if (const char* rule = broken_gather_rule<T, layout>(config_, of_.source, merge_, images))
      return rule;
    const std::int64_t row_bytes = packed_depth() * std::int64_t{sizeof(T)};
    return row_bytes * config_.tile_n <= max_extent ? nullptr : "a tile of weights below 2 GiB";
  }

  [[nodiscard]] double clocks() const {
    if (broken_rule() != nullptr) return unfit;
    const double tap_steps = static_cast<double>(tap_channels()) / step_elements<T>;
    const double all_steps = tap_steps * of_.conv.taps();
    return implicit_clocks(
        of_.call, config_,
        {.items = tiles(),
         .steps = std::ceil(all_steps / of_.set_matrices) * of_.set_matrices / of_.phases,
         .product_cost = product_cost<T>(of_.call),
         .gathered_rows = uses_tma() ? 0 : config_.tile_m,
         .shared_rows =
             shares_a() ? config_.tile_m / reuse_.taps : (shares_b() ? config_.tile_n : 0),
         .splits_lines = uses_tma() && !has_whole_steps(),
         .packs_filter = packs_filter(),
         .stores_elements = !stores_vectors(),
         .long_items = tiles() / of_.phases,
         .long_steps = of_.phases == 1 ? 0 : tap_steps * of_.most_taps,
         .uses_of_a = reuse_.taps});
  }

  [[nodiscard]] int sets() const { return of_.conv.groups / merge_; }
  [[nodiscard]] int columns() const { return merge_ * of_.result.channels; }
  [[nodiscard]] int column_tiles() const { return ceil_div(columns(), config_.tile_n); }

  [[nodiscard]] int group_tiles() const {
    if (of_.phases == 1 || of_.conv.batch == 0) return 1;
    const int blocks = of_.call.device.compute_units * config_.blocks_per_unit;
    const int most = max(blocks / column_tiles() / sets(), 1);
    return ceil_div(row_tiles(), ceil_div(row_tiles(), most));
  }

  /// A double, since the count has not been checked yet and may overflow an integer.
  [[nodiscard]] double tiles() const {
    const int together = shares_b() ? 2 : group_tiles();
    return static_cast<double>(round_up(row_tiles(), together)) * of_.phases * sets() *
           column_tiles();
  }

  [[nodiscard]] bool shares_a() const {
    return may_share(config_.tile_m) && config_.tile_m >= config_.tile_n * reuse_.taps &&
           column_tiles() % 2 == 0;
  }

  /// An odd count of row tiles is made even by an empty one, if that is one of many. Wider tiles
  /// are not bound by their loads, unless those lie across lines of memory.
  [[nodiscard]] bool shares_b() const {
    constexpr int many = 16;
    return may_share(config_.tile_n) && (config_.tile_n <= 128 || !has_whole_steps()) &&
           !shares_a() && (row_tiles() % 2 == 0 || row_tiles() > many);
  }

  [[nodiscard]] bool uses_tma() const {
    if (!of_.can_map || !assumes_fused<layout>(config_)) return false;
    return (of_.most_taps == 1 && maps_by_sets()) ||
           (fills_steps(set_channels(), reuse_.is_used() ? 0.7 : 0.9) &&
            1.0 * round_up(set_channels(), step_elements<T>) * of_.most_taps <= max_extent);
  }

  /// A step that is not whole reaches into the next set, unless each has maps of its own.
  [[nodiscard]] bool maps_by_sets() const {
    return !has_whole_steps() && sets() <= most_pixel_maps / of_.phases;
  }

  [[nodiscard]] bool meets_next_set() const {
    return uses_tma() && !has_whole_steps() && !maps_by_sets();
  }

  /// Of the source.
  [[nodiscard]] int set_channels() const { return merge_ * of_.source.channels; }

  /// Along K, from one tap to the next.
  [[nodiscard]] int tap_channels() const {
    return of_.most_taps > 1 && uses_tma() ? round_up(set_channels(), step_elements<T>)
                                           : set_channels();
  }

  [[nodiscard]] bool stores_vectors() const {
    return of_.result.has_chunks(merge_, of_.result_bytes);
  }

  /// Whether the caller's filter already is one K-major matrix for each group.
  [[nodiscard]] bool reads_filter_in_place() const {
    return merge_ == 1 && of_.set_matrices == 1 && tap_channels() == of_.source.channels &&
           is_filter_packed(of_.source, of_.result);
  }

  [[nodiscard]] bool reads_filter_transposed() const {
    return merge_ == 1 && uses_tma() && (has_whole_steps() || of_.conv.groups == 1) &&
           config_.tile_n % step_elements<T> == 0 && of_.result.channels % chunk_elements<T> == 0 &&
           is_filter_packed(of_.result, of_.source);
  }

  [[nodiscard]] bool packs_filter() const {
    return !reads_filter_in_place() && !reads_filter_transposed();
  }

  [[nodiscard]] int packed_depth() const {
    return round_up(of_.most_taps * tap_channels(), step_elements<T>);
  }

  [[nodiscard]] std::int64_t packed_values() const {
    return std::int64_t{sets()} * of_.set_matrices * columns() * packed_depth();
  }

 private:
  DataTiling(const DataGeometry& geometry, const Config& config, int merge, const TapReuse& reuse)
      : of_(geometry), config_(config), merge_(merge), reuse_(reuse) {}

  [[nodiscard]] bool can_reuse() const {
    return reuse_.is_used() && reuse_.reach() < config_.tile_m && uses_tma() && stores_vectors();
  }

  [[nodiscard]] int row_tiles() const {
    return ceil_div(static_cast<int>(of_.pixels(reuse_)), config_.tile_m - reuse_.reach());
  }

  /// The two blocks of a cluster load the larger operand once, by multicast. For a small one that
  /// gains less than the cluster costs.
  [[nodiscard]] bool may_share(int rows) const {
    return of_.phases == 1 && rows >= 128 && uses_tma();
  }

  [[nodiscard]] bool has_whole_steps() const { return set_channels() % step_elements<T> == 0; }

  /// Whether the caller's filter is packed and aligned, with the channels of `inner` innermost.
  [[nodiscard]] bool is_filter_packed(const ImageGeometry& inner,
                                      const ImageGeometry& outer) const {
    const ConvGeometry& conv = of_.conv;
    std::int64_t packed = inner.channels;
    bool in_order = packed == 1 || inner.filter_stride == 1;
    for (int i = spatial_axes - 1; i >= 0; --i) {
      in_order &= conv.axes[i].filter == 1 || conv.filter_strides[i] == packed;
      packed *= conv.axes[i].filter;
    }
    return in_order && is_aligned(conv.filter, chunk_bytes) && packed % chunk_elements<T> == 0 &&
           outer.filter_stride == packed &&
           (conv.groups == 1 || conv.filter_group_stride == packed * outer.channels);
  }

  const DataGeometry& of_;
  Config config_;
  int merge_;
  TapReuse reuse_;
};

}  // namespace cohort::detail
