// Weighing all tiles takes tens of microseconds, so each thread remembers its recent choices.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cohort/op/conv/algorithm/halo/choose_tile.hpp"

namespace cohort::detail {

class RecentTiles {
 public:
  /// The same as HaloTileChooser::best.
  static HaloGrid best(const HaloGeometry& halo, const HaloLimits& limits) {
    thread_local RecentTiles recent;
    const HaloTileChooser chooser(halo, limits);
    const Key key = key_of(halo, limits);
    for (const Entry& entry : recent.entries_) {
      if (entry.key == key) return chooser.best(&entry.tile);
    }
    const HaloGrid grid = chooser.best();
    recent.entries_[recent.count_++ % capacity] = {key, grid.tile};
    return grid;
  }

 private:
  static constexpr std::size_t capacity = 64;

  struct ImageKey {
    std::array<int, spatial_axes> sizes;
    int channels;
    int alignment;
    bool is_fused;
    std::array<std::int64_t, patch_axes> strides;

    bool operator==(const ImageKey&) const = default;
  };

  /// All that the choice depends on.
  struct Key {
    int groups;
    int batch;
    ConvDirection direction;
    Target target;
    int units;
    int most_splits;
    std::array<SlidingAxis, spatial_axes> axes;
    ImageKey input;
    ImageKey output;

    bool operator==(const Key&) const = default;
  };

  struct Entry {
    Key key;
    HaloTile tile;
  };

  static Key key_of(const HaloGeometry& halo, const HaloLimits& limits) {
    const auto image_key = [&](const ImageGeometry& image) {
      const ImageStrides& strides = image.strides;
      return ImageKey{{image.sizes[0], image.sizes[1], image.sizes[2]},
                      image.channels,
                      halo.alignment(image),
                      image.is_fused(halo.conv().groups),
                      {strides.batch, strides.depth, strides.height, strides.width}};
    };
    const ConvGeometry& conv = halo.conv();
    return {conv.groups,
            conv.batch,
            halo.direction(),
            limits.device.target,
            limits.device.compute_units,
            limits.most_splits,
            {conv.axes[0], conv.axes[1], conv.axes[2]},
            image_key(conv.input),
            image_key(conv.output)};
  }

  std::array<Entry, capacity> entries_{};
  std::size_t count_ = 0;
};

}  // namespace cohort::detail
