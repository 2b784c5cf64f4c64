// Describes the halo kernels' patches to TMA.
#pragma once

#include <cstdint>

#include "cohort/op/conv/algorithm/halo/geometry.hpp"
#include "cohort/runtime/tensor_map.hpp"

namespace cohort::detail {

inline Status encode_patch_maps(const Patch& patch, const void* data, int channel_block_chunks,
                                PatchMaps& maps) {
  if (patch.segments != 0) return {};
  constexpr int word = PatchMaps::word_bytes;
  const int width = patch.pitches[2] / patch.pitches[3];
  const int depth = patch.segment_axes[0].divisor();
  const int box[map_axes] = {patch.pitches[3] / word, width, patch.height, depth, 1};
  maps.channel_block_bytes = channel_block_chunks * chunk_bytes;
  maps.images = patch.steps[0];
  maps.box_bytes = depth * patch.pitches[1];

  // An axis of one pixel may have any stride, but the driver checks it.
  const auto stride = [&](int axis) {
    return patch.sizes[axis] == 1 ? chunk_bytes : patch.strides[axis];
  };
  const int chunks =
      ((patch.sizes[0] - 1) * (patch.strides[0] / chunk_bytes)) + (patch.pixel_bytes / chunk_bytes);
  MappedVolume volume{
      data,
      {patch.pixel_bytes / word, patch.sizes[3], patch.sizes[2], patch.sizes[1], chunks},
      {stride(3), stride(2), stride(1), chunk_bytes}};
  COHORT_DETAIL_TRY(encode_volume_map(maps.last, word, volume, box));
  if (maps.channel_block_bytes >= patch.pixel_bytes) return {};
  volume.sizes[0] = maps.channel_block_bytes / word;
  return encode_volume_map(maps.inner, word, volume, box);
}

/// `Maps` is HaloMaps, which has none on AMD.
template <class Maps>
Status encode_halo_maps([[maybe_unused]] const HaloGeometry& halo,
                        [[maybe_unused]] const HaloConv& conv, [[maybe_unused]] Maps& maps) {
  if constexpr (has_tma) {
    COHORT_DETAIL_TRY(encode_patch_maps(conv.source, halo.source().data,
                                        halo.source_chunks(conv.waves), maps.source));
    COHORT_DETAIL_TRY(encode_patch_maps(conv.result, halo.result().data,
                                        halo.result_chunks(conv.waves), maps.result));
  }
  return {};
}

}  // namespace cohort::detail
