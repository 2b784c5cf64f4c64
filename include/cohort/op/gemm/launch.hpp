// Enqueues a grouped GEMM that has been checked.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "cohort/core/half.hpp"
#include "cohort/kernel/gemm/parts.hpp"
#include "cohort/kernel/gemm/problem.hpp"
#include "cohort/kernel/gemm/split_k_reduce.hpp"
#include "cohort/kernel/gemm/write_records.hpp"
#include "cohort/op/common/formats.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/gemm/plan.hpp"
#include "cohort/runtime/tensor_map.hpp"

namespace cohort::detail {

inline Status encode_operand_map(TensorMap& map, const MappedTensor& tensor, const Config& config,
                                 const GemmKind& kind, int side) {
  const int rows = side == 0 ? config.tile_m : kind.gated ? pair_rows(config) : config.tile_n;
  const bool along_k = side == 0 ? kind.a_along_k() : kind.b_along_k();
  const int line_step = side == 1 && kind.gated && kind.gates == Gates::interleaved ? 2 : 1;
  return encode_tensor_map(map, (side == 0 ? kind.a : kind.b).element_bytes, tensor,
                           along_k ? rows : kind.step(), line_step);
}

inline Status describe_packed(const GemmCall& call, const Config& config, GemmGroups& groups) {
  const AnyGroup whole = call.whole();
  groups.whole = call.kind.record(whole);
  groups.sizes = call.sizes;
  groups.b_group_stride = call.resolved_group_stride();
  groups.gathered_rows = call.gathered_rows;
  groups.b_zeros = call.b_zeros;
  groups.masked_rows = call.form == Form::masked ? static_cast<int>(call.bounds.m) : 0;
  groups.source_rows = static_cast<int>(call.kind.a_rows(whole));
  groups.zero_unused_rows = call.zero_unused_rows;
  MappedTensor tensors[] = {call.kind.matrix_a(whole).mapped(), call.kind.matrix_b(whole).mapped()};
  if (groups.groups > 1) {
    tensors[1].matrices = groups.groups;
    tensors[1].matrix_stride = groups.b_group_stride * call.kind.b.element_bytes;
  }
  for (const int side : {0, 1}) {
    if (groups.whole.k == 0 || !uses_map(config, call.kind, side)) continue;
    COHORT_DETAIL_TRY(
        encode_operand_map(groups.maps[side], tensors[side], config, call.kind, side));
  }
  return {};
}

inline Status describe_records(const GemmCall& call, const Config& config, const GemmLaunch& plan,
                               Workspace workspace, GemmGroups& groups, RecordPlaces& places) {
  places.kind = call.kind;
  if (call.has_padded_depth()) groups.scaled_depth = static_cast<int>(call.whole().k);
  groups.records = places.records = WorkspaceLayout::at<GroupRecord>(workspace, plan.records);
  groups.record_maps = places.maps = WorkspaceLayout::at<TensorMap>(workspace, plan.maps);
  for (const int side : {0, 1}) {
    places.uses_map[side] = uses_map(config, call.kind, side);
    if (!places.uses_map[side]) continue;
    COHORT_DETAIL_TRY(encode_operand_map(places.patterns[side],
                                         {places.maps, 1, 1, 1, chunk_bytes, chunk_bytes}, config,
                                         call.kind, side));
  }
  return {};
}

/// Which groups of a list on the device a launch takes.
struct Pass {
  Config first;
  Config general;
  bool splits_k = false;  ///< Whether the first launch uses split-K.
  bool takes_leftovers = false;
};

inline DeviceGroups device_groups(const GemmCall& call, const Pass& pass) {
  const int width = min(pass.first.tile_n, pass.general.tile_n) / (call.kind.gated ? 2 : 1);
  return {.groups = static_cast<const AnyGroup*>(call.list),
          .skipped = call.skipped,
          .most_tiles = max_extent / call.groups,
          .least_tile = {min(pass.first.tile_m, pass.general.tile_m), width},
          .max_m = pass.splits_k ? call.bounds.m : max_extent,
          .max_n = pass.splits_k ? call.bounds.n : max_extent,
          .partials_per_group = pass.splits_k ? call.bounds.m * partial_pitch(call.bounds.n) : 0,
          .config = pass.first,
          .takes_leftovers = pass.takes_leftovers};
}

/// What the earlier groups of a list take of the workspace.
struct ListTotals {
  std::int64_t partials = 0;
  std::int64_t copied_chunks = 0;
};

/// Puts the deepest groups first, so that the blocks' shares of the tiles come out even.
template <int capacity>
Status write_host_records(const GemmCall& call, const RecordPlaces& places, int first, int count,
                          ListTotals& totals, Stream stream) {
  std::int64_t order[capacity];
  const Chunk* copies[capacity];
  for (int i = 0; i < count; ++i) {
    const AnyGroup group = call.listed(first + i);
    order[i] = ((max_extent - group.k) << 16) + i;
    copies[i] = call.copies + totals.copied_chunks;
    if (!call.kind.is_realigned) continue;
    totals.copied_chunks += copied_chunks(call.kind, group, 0) + copied_chunks(call.kind, group, 1);
  }
  std::sort(order, order + count);
  using Kernel = WriteRecords<HostGroups<capacity>>;
  typename Kernel::Params params{places};
  for (int i = 0; i < count; ++i) {
    const auto listed = static_cast<int>(order[i] & 0xffff);
    GroupRecord& record = params.source.records[i];
    const AnyGroup group = call.listed(first + listed);
    record = call.kind.record(call.kind.is_realigned ? placed_at(call.kind, group, copies[listed])
                                                     : group);
    record.displacement = listed - i;
    record.earlier_partials = totals.partials;
    totals.partials += std::int64_t{record.m} * partial_pitch(record.n);
  }
  params.places.records += first;
  if (places.uses_map[0] || places.uses_map[1]) params.places.maps += 2 * std::int64_t{first};
  return launch<Kernel>(params, count, stream);
}

template <Form form>
Status write_records(const GemmCall& call, const RecordPlaces& places, const Pass& pass,
                     Stream stream) {
  const auto groups = static_cast<int>(call.groups);
  if constexpr (form == Form::ragged_k) {
    const int each = ceil_div(groups, DepthCuts::most_blocks);
    const DepthCuts cuts{call.kind.record(call.whole()),  call.sizes, call.resolved_group_stride(),
                         static_cast<int>(call.bounds.k), groups,     each};
    return launch<WriteRecords<DepthCuts>>({places, cuts}, ceil_div(groups, each), stream);
  } else if constexpr (form == Form::device_list) {
    return launch<WriteRecords<DeviceGroups>>({places, device_groups(call, pass)}, groups, stream);
  } else {
    // Large parameters take long to launch.
    constexpr int few = 36;
    constexpr int many = parameter_capacity > 4096 ? 320 : few;
    ListTotals totals;
    if (groups <= few) return write_host_records<few>(call, places, 0, groups, totals, stream);
    for (int first = 0; first < groups; first += min(many, groups - first)) {
      COHORT_DETAIL_TRY(
          write_host_records<many>(call, places, first, min(many, groups - first), totals, stream));
    }
    return {};
  }
}

/// Fills in where the groups are, and for lists and ragged K launches the kernel that writes them.
template <Form form>
Status describe_groups(const GemmCall& call, const Config& config,
                       [[maybe_unused]] const GemmLaunch& plan, [[maybe_unused]] const Pass& pass,
                       [[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                       GemmGroups& groups) {
  if constexpr (form == Form::ragged_m || form == Form::masked) {
    return describe_packed(call, config, groups);
  } else {
    RecordPlaces places{};
    COHORT_DETAIL_TRY(describe_records(call, config, plan, workspace, groups, places));
    return write_records<form>(call, places, pass, stream);
  }
}

/// What a GEMM's kernels are launched with. `epilogue` has the type that they were compiled for.
struct GemmStart {
  const GemmGroups& groups;
  const void* epilogue;
  const TileGrid& grid;
  float* partials;
  const Device& device;
  Stream stream;
};

template <Config config, class Problem, class Parts>
Status launch_products(const GemmStart& start) {
  using Epilogue = decltype(Problem::Params::epilogue);
  return launch_tiles<config, Problem, Parts>(
      {start.groups, *static_cast<const Epilogue*>(start.epilogue)}, start.grid, start.partials,
      start.device, start.stream);
}

/// No tile has more than `most_rows` rows. The reduction reads no operand, so all operand types
/// share one kernel.
template <class Out, class Epilogue>
Status launch_split_k_reduce(const GemmStart& start, TileShape shape, int most_rows) {
  using Kernel = SplitKReduce<GemmProblem<f16, Out, Epilogue, GemmViews<Major::any, Major::any>>>;
  const TileGrid& grid = start.grid;
  const auto tiles = static_cast<int>(grid.tiles);
  // Few enough blocks that stepping past the last tile stays within an int.
  const int most_tiles = min(max(tiles / grid.least_share, start.device.compute_units), 1 << 12);
  const int parts =
      ceil_div(min(shape.m, most_rows) * shape.n, Kernel::threads * Kernel::vector_width);
  return launch<Kernel>({{start.groups, *static_cast<const Epilogue*>(start.epilogue)},
                         {start.partials, FastDivisor(grid.split_k)},
                         shape,
                         tiles,
                         parts},
                        min(tiles, most_tiles) * parts, start.stream);
}

constexpr Major major_of(const Config& config, bool along_k) {
  if (config.loader == Loader::element) return Major::any;
  return along_k ? Major::k : Major::mn;
}

struct GemmKernel {
  Config config;
  /// Null for a configuration that has no kernel in this build.
  Status (*launch)(const GemmStart&);
};

/// `Traits` is a FormOf.
template <Config config, class Traits, class Epilogue>
GemmKernel gemm_kernel() {
  using In = typename Traits::In;
  constexpr GemmKind kind = Traits::kind;
  if constexpr (is_enabled(config.target) && missing_kernel(config, kind) == nullptr &&
                has_format<ElementOfA<In>>(config.target, kind.scaling) &&
                has_format<ElementOfB<In>>(config.target, kind.scaling)) {
    using Views = GemmViews<major_of(config, kind.a_along_k()), major_of(config, kind.b_along_k()),
                            kind.gathered, kind.b.layout == Layout::preshuffled,
                            kind.gated ? pair_rows(config) : 0, is_widened(config.target, kind, 0)>;
    using Own = typename Traits::OwnParts;
    using Parts = std::conditional_t<std::is_void_v<Own>, GemmParts, GemmPartsWith<Own>>;
    return {config,
            launch_products<config, GemmProblem<In, typename Traits::Out, Epilogue, Views>, Parts>};
  } else {
    return {config, nullptr};
  }
}

/// The parts of a call that depend on its types, as values, so that the rest is compiled once.
struct GemmCode {
  GemmKernel first;
  /// For the groups of a list on the device that `first` cannot take.
  GemmKernel general;
  decltype(&describe_groups<Form::ragged_m>) describe;
  Status (*reduce)(const GemmStart&, TileShape, int);
  const void* epilogue;
};

/// The workspace has been checked.
inline Status launch_pass(const GemmCall& call, const GemmLaunch& plan, const GemmCode& code,
                          const Pass& pass, const Device& device, Workspace workspace,
                          Stream stream) {
  const GemmKernel& kernel = pass.takes_leftovers ? code.general : code.first;
  if (plan.grid.is_empty()) return {};
  if (kernel.launch == nullptr)
    return Status(StatusCode::no_device, "no configuration was compiled for this device");
  float* partials =
      plan.grid.split_k > 1 ? WorkspaceLayout::at<float>(workspace, plan.partials) : nullptr;
  GemmGroups groups{.partials = partials,
                    .split_k = plan.grid.split_k,
                    .groups = static_cast<int>(call.groups),
                    .a_along_k = call.kind.a_along_k(),
                    .b_along_k = call.kind.b_along_k(),
                    .e_row_major = call.kind.e_layout == Layout::row_major};
  const Config& config = kernel.config;
  COHORT_DETAIL_TRY(code.describe(call, config, plan, pass, workspace, stream, groups));
  const GemmStart start{groups, code.epilogue, plan.grid, partials, device, stream};
  COHORT_DETAIL_TRY(kernel.launch(start));
  if (partials == nullptr) return {};
  groups.partials = nullptr;
  const int most_rows = call.form == Form::list ? config.tile_m : static_cast<int>(call.bounds.m);
  return code.reduce(start, {config.tile_m, config.tile_n}, most_rows);
}

__attribute__((noinline)) inline Status launch_gemm(const GemmCall& call,
                                                    const GemmLaunches& launches,
                                                    const GemmCode& code, const Device& device,
                                                    Workspace workspace, Stream stream) {
  Pass pass{.first = code.first.config,
            .general = code.general.config,
            .splits_k = launches.first.grid.split_k > 1};
  COHORT_DETAIL_TRY(launch_pass(call, launches.first, code, pass, device, workspace, stream));
  if (call.form != Form::device_list || (pass.first.loader == Loader::element && !pass.splits_k))
    return {};
  pass.takes_leftovers = true;
  return launch_pass(call, launches.leftovers, code, pass, device, workspace, stream);
}

}  // namespace cohort::detail
