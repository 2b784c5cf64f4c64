// The kernel that puts a list of groups into the workspace, and where such lists come from.
#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/core/padded_depth.hpp"
#include "cohort/kernel/gemm/fit.hpp"
#include "cohort/tile/view/matrix.hpp"

namespace cohort::detail {

inline constexpr int record_threads = 64;

template <class T>
COHORT_DEVICE T load_struct(const T* address) {
  struct {
    std::uint64_t values[sizeof(T) / 8];
  } words;
  COHORT_UNROLL
  for (int i = 0; i < static_cast<int>(sizeof(T)) / 8; ++i) {
    words.values[i] = uniform_load(reinterpret_cast<const std::uint64_t*>(address) + i);
  }
  return bit_cast<T>(words);
}

/// Part of a host list, carried as the kernel's parameters. Unlike a copy from host memory, that
/// neither waits nor needs the list to outlive the call under graph capture.
template <int capacity>
struct HostGroups {
  GroupRecord records[capacity];

  template <class Write>
  COHORT_DEVICE void each_record(const GemmKind& /*kind*/, const Write& write) const {
    write(block_index(), records[block_index()]);
  }
};

/// Ragged K. Each group becomes a matrix of its own, at whose end the loaders stop.
struct DepthCuts {
  /// Each block reads all ends before its own, so an unbounded grid would take quadratic time.
  static constexpr int most_blocks = 512;

  GroupRecord whole;
  const std::int32_t* ends;
  std::int64_t e_group_stride;
  int max_depth;
  int groups;
  int groups_per_block;

  template <class Write>
  COHORT_DEVICE void each_record(const GemmKind& kind, const Write& write) const {
    const int begin = block_index() * groups_per_block;
    int first = 0;
    for (int i = lane_index(); i < begin; i += wave_lanes())
      first = max(first, global_load(ends + i));
    COHORT_UNROLL
    for (int other = 1; other < wave_lanes(); other *= 2)
      first = max(first, shuffle(first, lane_index() ^ other));
    first = min(first, max_depth);
    COHORT_NO_UNROLL
    for (int index = begin; index < begin + min(groups_per_block, groups - begin); ++index) {
      const int end = min(max(global_load(ends + index), first), max_depth);
      write(index, record(kind, index, first, end));
      first = end;
    }
  }

 private:
  COHORT_DEVICE const float* scales_from(const void* data, ScaleLayout layout, int rows,
                                         int depth) const {
    if (data == nullptr) return nullptr;
    return static_cast<const float*>(data) +
           ScaleMap(Grouping::per_128, layout, rows, whole.k).offset(0, depth / 128);
  }

  COHORT_DEVICE GroupRecord record(const GemmKind& kind, int index, int first, int end) const {
    GroupRecord group = whole;
    group.k = end - first;
    group.earlier_partials = std::int64_t{index} * whole.m * partial_pitch(whole.n);
    group.e = static_cast<std::byte*>(whole.e) + (index * e_group_stride * kind.e_bytes);
    if (e_group_stride * kind.e_bytes % chunk_bytes != 0) group.e_vectors = 0;
    if (group.k == 0) return group;
    if (kind.scaling == Scaling::block) {
      first = static_cast<int>(padded_start(first, index));
      group.k = round_up(group.k, 128);
      group.a_scales = scales_from(whole.a_scales, whole.formats.a_layout, whole.m, first);
      group.b_scales = scales_from(whole.b_scales, whole.formats.b_layout, whole.n, first);
    }
    const std::int64_t bytes = std::int64_t{first} * kind.a.element_bytes;
    group.a =
        static_cast<const std::byte*>(whole.a) + (bytes * (kind.a_along_k() ? 1 : whole.a_stride));
    group.b =
        static_cast<const std::byte*>(whole.b) + (bytes * (kind.b_along_k() ? 1 : whole.b_stride));
    return group;
  }
};

/// A list on the device. One pass takes the groups that fit `config` and the maxima, and another
/// the rest.
struct DeviceGroups {
  const AnyGroup* groups;
  std::int32_t* skipped;
  /// The most tiles of one group, counted in `least_tile`, so that all groups' total fits an int.
  std::int64_t most_tiles;
  TileShape least_tile;
  std::int64_t max_m;
  std::int64_t max_n;
  std::int64_t partials_per_group;  ///< Under split-K, a group's partials in one split.
  Config config;
  bool takes_leftovers;

  template <class Write>
  COHORT_DEVICE void each_record(const GemmKind& kind, const Write& write) const {
    write(block_index(), record(kind, block_index()));
  }

 private:
  COHORT_DEVICE GroupRecord record(const GemmKind& kind, int index) const {
    AnyGroup group = load_struct(groups + index);
    default_to_empty(group.e, group.m, group.n, group.k);
    const bool has_output = has_valid_output(kind, group);
    const bool valid = has_output && has_valid_inputs(kind, group);
    if (skipped != nullptr && thread_index() == 0) global_store(skipped + index, valid ? 0 : 1);
    if (!valid) {
      if (skipped != nullptr || takes_leftovers) return {};
      if (!has_output) trap();
      fill_with_nan(kind.matrix_e(group));
      return {};
    }
    const bool fits = group.m <= max_m && group.n <= max_n &&
                      misfit(config, kind, group, 0) == nullptr &&
                      misfit(config, kind, group, 1) == nullptr;
    if (fits == takes_leftovers) return {};
    GroupRecord record = kind.record(group);
    record.earlier_partials = index * partials_per_group;
    return record;
  }

  COHORT_DEVICE bool has_valid_output(const GemmKind& kind, const AnyGroup& group) const {
    if ((group.m | group.n) < 0 || group.m > max_extent || group.n > max_extent >> int{kind.gated})
      return false;
    const std::int64_t tiles = std::int64_t{ceil_div(static_cast<int>(group.m), least_tile.m)} *
                               ceil_div(static_cast<int>(group.n), least_tile.n);
    return tiles <= most_tiles && kind.matrix_e(group).flaw() == Flaw::none;
  }

  COHORT_DEVICE static bool has_valid_inputs(const GemmKind& kind, const AnyGroup& group) {
    if (group.k < 0 || group.k > max_extent) return false;
    if (group.m == 0 || group.n == 0) return true;
    if (group.k != 0 && (group.e == group.a || group.e == group.b)) return false;
    return !(kind.has_4bit() && group.k % 2 != 0) && kind.matrix_a(group).flaw() == Flaw::none &&
           kind.matrix_b(group).flaw() == Flaw::none &&
           kind.flaw(0, group.a_scales, group.m, group.k) == Flaw::none &&
           kind.flaw(1, group.b_scales, kind.b_rows(group), group.k) == Flaw::none;
  }

  /// All bits set is a NaN in every type that E can have.
  COHORT_DEVICE static void fill_with_nan(const Matrix& e) {
    auto* const data = static_cast<std::uint16_t*>(const_cast<void*>(e.data));
    const int halves = e.element_bytes / 2;
    COHORT_NO_UNROLL
    for (std::int64_t line = 0; line < e.count && e.length != 0; ++line) {
      COHORT_NO_UNROLL
      for (std::int64_t i = thread_index(); i < e.length * halves; i += record_threads) {
        global_store(data + (line * e.stride() * halves) + i, std::uint16_t{0xffff});
      }
    }
  }
};

struct RecordPlaces {
  /// Tensor maps with the right type and box, to be patched with each group's address and sizes.
  TensorMap patterns[2];
  GemmKind kind;
  GroupRecord* records;
  TensorMap* maps;
  bool uses_map[2];
};

/// A Source's `each_record` gives a block its groups.
template <class Source>
struct WriteRecords {
  struct Params {
    RecordPlaces places;
    Source source;
  };

  static constexpr int threads = record_threads;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    params.source.each_record(params.places.kind, [&](int index, const GroupRecord& record) {
      write(params.places, index, record);
    });
  }

 private:
  COHORT_DEVICE static void write(const RecordPlaces& places, int index,
                                  const GroupRecord& record) {
    if (thread_index() == 0) {
      const auto chunks = bit_cast<Vector<Chunk, sizeof record / chunk_bytes>>(record);
      auto* to = reinterpret_cast<Chunk*>(places.records + index);
      COHORT_UNROLL
      for (const Chunk& chunk : chunks.values) global_store(to++, chunk);
    }
    if constexpr (has_tma) write_maps(places, index, record);
  }

  template <class Places>
  COHORT_DEVICE static void write_maps(const Places& places, int index, const GroupRecord& record) {
    const int side = thread_index() / 32;
    if (lane_index() != 0 || !places.uses_map[side] || record.k == 0) return;
    const AnyGroup group{.a = record.a,
                         .b = record.b,
                         .m = record.m,
                         .n = record.n,
                         .k = record.k,
                         .a_stride = record.a_stride,
                         .b_stride = record.b_stride};
    write_tensor_map(places.maps + (2 * std::int64_t{index}) + side, places.patterns[side],
                     places.kind.operand(group, side).mapped());
  }
};

}  // namespace cohort::detail
