// The kernel that puts a list of groups into the workspace, and where such lists come from.
#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/op/gemm/fit.hpp"

#if COHORT_NVIDIA
#include "cohort/arch/nvidia/copy.hpp"
#endif

namespace cohort::detail {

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

  COHORT_DEVICE GroupRecord record(const GemmKind& /*kind*/, int index) const {
    return records[index];
  }
};

/// Ragged K. Each group becomes a matrix of its own, at whose end the loaders stop.
struct DepthCuts {
  GroupRecord whole;
  const std::int32_t* ends;
  std::int64_t e_group_stride;

  COHORT_DEVICE GroupRecord record(const GemmKind& kind, int index) const {
    int first = 0;
    for (int i = lane_index(); i < index; i += wave_lanes())
      first = greater(first, global_load(ends + i));
    COHORT_UNROLL
    for (int other = 1; other < wave_lanes(); other *= 2)
      first = greater(first, shuffle(first, lane_index() ^ other));
    first = lesser(first, whole.k);
    GroupRecord group = whole;
    group.k = lesser(greater(global_load(ends + index), first), whole.k) - first;
    group.e = static_cast<std::byte*>(whole.e) + (index * e_group_stride * kind.e_bytes);
    if (e_group_stride * kind.e_bytes % chunk_bytes != 0) group.e_vectors = 0;
    if (group.k == 0) return group;
    const std::int64_t bytes = std::int64_t{first} * kind.a.element_bytes;
    group.a =
        static_cast<const std::byte*>(whole.a) + (bytes * (kind.a_along_k() ? 1 : whole.a_stride));
    group.b =
        static_cast<const std::byte*>(whole.b) + (bytes * (kind.b_along_k() ? 1 : whole.b_stride));
    return group;
  }
};

/// A list on the device. One pass takes the groups that fit `config`, and another the rest.
struct DeviceGroups {
  const AnyGroup* groups;
  std::int32_t* skipped;
  std::int64_t max_m;
  std::int64_t max_n;
  std::int64_t max_k;
  Config config;
  bool takes_leftovers;

  COHORT_DEVICE GroupRecord record(const GemmKind& kind, int index) const {
    const AnyGroup group = load_struct(groups + index);
    const bool valid = is_valid(kind, group);
    if (skipped != nullptr && thread_index() == 0) global_store(skipped + index, valid ? 0 : 1);
    if (!valid) return {};
    const bool fits =
        misfit(config, kind, group, 0) == nullptr && misfit(config, kind, group, 1) == nullptr;
    return fits != takes_leftovers ? kind.record(group) : GroupRecord{};
  }

 private:
  COHORT_DEVICE bool is_valid(const GemmKind& kind, const AnyGroup& group) const {
    if ((group.m | group.n | group.k) < 0 || group.m > max_m || group.n > max_n || group.k > max_k)
      return false;
    if (group.m == 0 || group.n == 0) return true;
    return !(kind.has_fp4() && group.k % 2 != 0) && kind.matrix_a(group).flaw() == Flaw::none &&
           kind.matrix_b(group).flaw() == Flaw::none && kind.matrix_e(group).flaw() == Flaw::none &&
           kind.flaw(group.a_scales, group.m, group.k) == Flaw::none &&
           kind.flaw(group.b_scales, kind.b_rows(group), group.k) == Flaw::none;
  }
};

struct RecordPlaces {
  /// Maps with the right boxes, which each group's address and sizes are put into.
  TensorMap patterns[2];
  GemmKind kind;
  GroupRecord* records;
  TensorMap* maps;
  bool uses_map[2];
};

/// A block for each group.
template <class Source>
struct WriteRecords {
  struct Params {
    RecordPlaces places;
    Source source;
  };

  static constexpr int threads = 64;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    const RecordPlaces& places = params.places;
    const GroupRecord record = params.source.record(places.kind, block_index());
    if (thread_index() == 0) {
      const auto chunks = bit_cast<Vector<Chunk, sizeof record / chunk_bytes>>(record);
      auto* to = reinterpret_cast<Chunk*>(places.records + block_index());
      COHORT_UNROLL
      for (const Chunk& chunk : chunks.values) global_store(to++, chunk);
    }
#if COHORT_NVIDIA
    const int side = thread_index() / 32;
    if (lane_index() != 0 || !places.uses_map[side] || record.k == 0) return;
    const AnyGroup group{.a = record.a,
                         .b = record.b,
                         .m = record.m,
                         .n = record.n,
                         .k = record.k,
                         .a_stride = record.a_stride,
                         .b_stride = record.b_stride};
    write_tensor_map(
        places.maps + (2 * std::int64_t{block_index()}) + side, places.patterns[side],
        (side == 0 ? places.kind.matrix_a(group) : places.kind.matrix_b(group)).mapped());
#endif
  }
};

}  // namespace cohort::detail
