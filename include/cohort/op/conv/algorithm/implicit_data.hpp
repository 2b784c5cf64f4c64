// Plans and enqueues forward and backward-data.
#pragma once

#include <algorithm>
#include <cstddef>

#include "cohort/core/workspace.hpp"
#include "cohort/kernel/conv/data_problem.hpp"
#include "cohort/kernel/conv/pack_filter.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/conv/algorithm/implicit_data/tiling.hpp"
#include "cohort/op/conv/configs.hpp"
#include "cohort/runtime/tensor_map.hpp"

namespace cohort::detail {

template <class T, ImageLayout layout>
class ImplicitData {
  using Tiling = DataTiling<T, layout>;

 public:
  static constexpr const auto& configs = conv_configs;

  explicit ImplicitData(const ConvCall& call)
      : call_(call),
        conv_(call.conv),
        geometry_(call, sizeof(T)),
        merges_(conv_, call.pinned_merge) {}

  [[nodiscard]] const MergeFactors& merges() const { return merges_; }

  [[nodiscard]] MergeChoice choose(const Config& config) const {
    return merges_.fastest(
        [&](int merge) { return Tiling::of(geometry_, config, merge).clocks(); });
  }

  [[nodiscard]] bool packs_filter(const Config& config, int merge) const {
    return Tiling::of(geometry_, config, merge).packs_filter();
  }

  Status plan(const Config& config, int merge, ConvPlan& plan) const {
    COHORT_DETAIL_TRY(check_target(config, call_.device));
    const Tiling tiling = Tiling::of(geometry_, config, merge);
    COHORT_DETAIL_TRY(refuse_loader(config, tiling.broken_rule()));
    const double matrices = static_cast<double>(tiling.sets()) * geometry_.set_matrices;
    if (tiling.tiles() > max_extent || matrices > max_extent ||
        matrices * tiling.columns() * tiling.packed_depth() > max_span) {
      return invalid("shape.groups = ", conv_.groups, ": with these sizes and strides, one launch ",
                     "would need more than ", max_extent, " tiles or ", max_span,
                     " packed weights");
    }
    plan = {"implicit GEMM", config, merge, 1, workspace_layout(tiling).bytes()};
    return {};
  }

  template <Config config, class Epilogue>
  Status run(int merge, Workspace workspace, Stream stream, const Epilogue& epilogue) const {
    const Tiling tiling = Tiling::of(geometry_, config, merge);
    COHORT_DETAIL_TRY(workspace_layout(tiling).check(workspace));
    if (conv_.batch == 0) return {};
    DataConvParams<Epilogue> params{describe(tiling), epilogue};
    if constexpr (has_tma) COHORT_DETAIL_TRY(map_source(tiling, params.mapped));
    COHORT_DETAIL_TRY(prepare_filter(tiling, workspace, stream, params.conv.filter));
    using Problem = DataConvProblem<T, Epilogue, assumes_fused<layout>(config),
                                    config.loader == Loader::element ? Major::any : Major::k>;
    const TileGrid grid{static_cast<std::int64_t>(tiling.tiles()), 1, true,
                        tiling.shares_a() || tiling.shares_b()};
    constexpr Config compiled =
        with_spare_stage<typename Problem::Output>(kernel_config<T>(config));
    return launch_tiles<compiled, Problem, DataConvParts>(params, grid, nullptr, call_.device,
                                                          stream);
  }

 private:
  /// A functor's values are staged in fp32, and take twice the shared memory of rounded ones.
  template <class Output>
  static constexpr Config with_spare_stage(Config config) {
    constexpr int barrier_bytes = 256;
    const int bytes = ((config.stages + 1) * (config.tile_m + config.tile_n) * step_bytes) +
                      barrier_bytes + (mma_threads(config) / 32 * DefaultStore<Output>::wave_bytes);
    if (config.target == Target::sm_90 && sizeof(T) == 2 && config.loader == Loader::box &&
        std::ranges::count(configs, config) != 0 &&
        bytes * config.blocks_per_unit <= shared_capacity(config.target))
      ++config.stages;
    return config;
  }

  Status map_source(const Tiling& tiling, SourceMaps& mapped) const {
    const TapReuse& reuse = tiling.reuse();
    for (int i = 0; i < spatial_axes; ++i) {
      const AxisPhases axis = i == 2 ? reuse.widened(geometry_.axes[i]) : geometry_.axes[i];
      const auto taps = [&](int index) {
        const Phase phase = axis.phase(index);
        return phase.has_taps ? phase.taps.divisor() : 0;
      };
      mapped.reverses[i] = taps(axis.phases.divisor() - 1) > taps(0);
      mapped.filter_sizes[i] = conv_.axes[i].filter;
      mapped.only_phase[i] = axis.phase(0);
    }
    mapped.has_one_phase = geometry_.phases == 1;
    mapped.result_width = geometry_.result.sizes[2];
    if (!tiling.uses_tma()) return {};
    mapped.reused_taps = FastDivisor(reuse.taps);
    mapped.tap_steps = FastDivisor(ceil_div(tiling.tap_channels(), step_elements<T>));
    mapped.tap_spacing = reuse.spacing;
    mapped.row_gap = reuse.gap;
    mapped.by_sets = tiling.maps_by_sets();
    mapped.set_channels = mapped.by_sets ? 0 : tiling.set_channels();
    mapped.pairs_rows = tiling.shares_b();
    mapped.has_transposed_filter = tiling.reads_filter_transposed();
    const int phases = geometry_.phases;
    const int channels = tiling.set_channels() * (mapped.by_sets ? 1 : tiling.sets());
    mapped.count = phases * (mapped.by_sets ? tiling.sets() : 1);
    for (int i = 0; i < mapped.count; ++i) {
      COHORT_DETAIL_TRY(
          geometry_.mapping(reuse, i % phases)
              .encode(mapped.maps[i], i / phases * channels, channels, tiling.config().tile_m));
    }
    return {};
  }

  [[nodiscard]] WorkspaceLayout workspace_layout(const Tiling& tiling) const {
    WorkspaceLayout workspace;
    if (conv_.batch != 0 && tiling.packs_filter())
      workspace.reserve(static_cast<std::size_t>(tiling.packed_values()) * sizeof(T));
    return workspace;
  }

  [[nodiscard]] int result_pitch(int merge) const {
    const ImageGeometry& result = geometry_.result;
    const std::int64_t stride = result.pixel_stride(conv_.batch);
    const bool is_matrix =
        geometry_.phases == 1 && result.is_fused(merge) && result.channel_step() == 1;
    return is_matrix && stride <= max_extent ? static_cast<int>(stride) : 0;
  }

  [[nodiscard]] DataConv describe(const Tiling& tiling) const {
    const int merge = tiling.merge();
    const auto& axes = geometry_.axes;
    MergedImage source = MergedImage::of(geometry_.source, merge);
    source.channels = FastDivisor(tiling.tap_channels());
    return {.source_data = geometry_.source.data,
            .result_data = const_cast<void*>(geometry_.result.data),
            .source = source,
            .result = MergedImage::of(geometry_.result, merge),
            .axes = {axes[0], axes[1], tiling.reuse().widened(axes[2])},
            .column_tiles = FastDivisor(tiling.column_tiles()),
            .sets = FastDivisor(tiling.sets()),
            .group_tiles = FastDivisor(tiling.group_tiles()),
            .batch = conv_.batch,
            .result_pitch = result_pitch(merge),
            .result_vectors = tiling.stores_vectors(),
            .is_merged = merge > 1 || tiling.meets_next_set(),
            .allows_tf32 = call_.allows_tf32,
            .direct = DirectSum(conv_, geometry_.writes_input)};
  }

  Status prepare_filter(const Tiling& tiling, Workspace workspace, Stream stream,
                        FilterMatrices& filter) const {
    constexpr std::int64_t bytes = sizeof(T);
    const ImageGeometry& source = geometry_.source;
    const int channels = geometry_.result.channels;
    if (tiling.reads_filter_transposed()) {
      return encode_tensor_map(filter.map, sizeof(T),
                               {conv_.filter, channels, conv_.groups * source.channels,
                                conv_.taps(), source.filter_stride * bytes, channels * bytes},
                               step_elements<T>);
    }
    const bool in_place = tiling.reads_filter_in_place();
    T* packed = WorkspaceLayout::at<T>(workspace, 0);
    const int depth = in_place ? conv_.taps() * source.channels : tiling.packed_depth();
    filter.data = in_place ? conv_.filter : packed;
    filter.row_stride = depth;
    filter.matrix_stride = std::int64_t{tiling.columns()} * depth;
    if (uses_maps(tiling.config())) {
      COHORT_DETAIL_TRY(encode_tensor_map(
          filter.map, sizeof(T),
          {filter.data, depth, tiling.columns(), tiling.sets() * geometry_.set_matrices,
           depth * bytes, filter.matrix_stride * bytes},
          tiling.config().tile_n));
    }
    return in_place || call_.reuses_packed_weights ? Status{} : pack_filter(tiling, packed, stream);
  }

  Status pack_filter(const Tiling& tiling, T* packed, Stream stream) const {
    using Kernel = PackFilter<T>;
    const std::int64_t chunks = tiling.packed_values() / chunk_elements<T>;
    const auto& axes = geometry_.axes;
    const auto& taps = conv_.filter_strides;
    return launch<Kernel>({.filter = static_cast<const T*>(conv_.filter),
                           .packed = packed,
                           .axes = {axes[0], axes[1], axes[2]},
                           .tap_strides = {taps[0], taps[1], taps[2]},
                           .group_stride = conv_.filter_group_stride,
                           .row_stride = geometry_.result.filter_stride,
                           .channel_stride = geometry_.source.filter_stride,
                           .group_rows = FastDivisor(geometry_.result.channels),
                           .group_channels = FastDivisor(geometry_.source.channels),
                           .set_channels = FastDivisor(tiling.tap_channels()),
                           .merge = tiling.merge(),
                           .row_chunks = tiling.packed_depth() / chunk_elements<T>,
                           .chunks = chunks},
                          blocks_for(chunks, Kernel::threads), stream);
  }

  const ConvCall& call_;
  const ConvGeometry& conv_;
  DataGeometry geometry_;
  MergeFactors merges_;
};

}  // namespace cohort::detail
