#pragma once

#include "cohort/arch/device.hpp"
#include "cohort/op/gemm/groups.hpp"

#if COHORT_NVIDIA
#include "cohort/arch/nvidia/copy.hpp"
#endif

namespace cohort::detail {

/// Brings part of a host list to the workspace as its own parameters. Unlike a copy from host
/// memory, that neither waits nor needs the list to outlive the call under graph capture.
template <class In>
struct WriteRecords {
  static constexpr int capacity = COHORT_NVIDIA ? 128 : 56;

  struct Params {
    /// Maps with the right boxes, which each group's address and sizes are put into.
    TensorMap patterns[2];
    GroupRecord source[capacity];
    GroupRecord* records;
    TensorMap* maps;  ///< Null if the kernel takes none.
    bool along_k[2];
  };

  static constexpr int threads = 64;
  static constexpr int shared_bytes = 0;

  /// A block for each group.
  COHORT_DEVICE static void run(const Params& params) {
    const int group = block_index();
    const GroupRecord& record = params.source[group];
    if (thread_index() == 0) {
      const auto chunks = bit_cast<Vector<Chunk, sizeof record / chunk_bytes>>(record);
      auto* to = reinterpret_cast<Chunk*>(params.records + group);
      COHORT_UNROLL
      for (const Chunk& chunk : chunks.values) global_store(to++, chunk);
    }
#if COHORT_NVIDIA
    if (params.maps == nullptr || record.m == 0 || record.n == 0 || record.k == 0) return;
    if (lane_index() != 0) return;
    const int side = thread_index() / 32;
    write_tensor_map(params.maps + (2 * group) + side, params.patterns[side],
                     mapped_operand<In>(
                         side == 0 ? record.a : record.b, side == 0 ? record.m : record.n, record.k,
                         side == 0 ? record.a_stride : record.b_stride, params.along_k[side]));
#endif
  }
};

}  // namespace cohort::detail
