// Asynchronous copies into shared memory: a chunk for each thread, or a box by TMA.
#pragma once

#include <cstdint>

#include "cohort/arch/nvidia/mbarrier.hpp"
#include "cohort/core/tensor_map.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

/// Copies 16, 8 or 4 bytes, or if `exists` is 0 writes zeros without reading `source`.
template <int words>
COHORT_DEVICE void cp_async(int offset, const Vector<std::uint32_t, words>* source,
                            std::uint32_t exists) {
  static_assert(words == 4 || words == 2 || words == 1);
  if constexpr (words == 4) {
    asm volatile(
        "{ .reg .pred skips; setp.eq.b32 skips, %2, 0;\n"
        "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, skips; }" ::"r"(shared_address(offset)),
        "l"(source), "r"(exists)
        : "memory");
  } else {
    asm volatile(
        "cp.async.ca.shared.global.L2::128B [%0], [%1], %3, %2;" ::"r"(shared_address(offset)),
        "l"(source), "r"(exists != 0 ? 4 * words : 0), "n"(4 * words)
        : "memory");
  }
}

/// A load into registers, for data that is converted on its way to shared memory.
COHORT_DEVICE Chunk load_chunk(const void* source, bool exists) {
  Chunk chunk{};
  if (!exists) return chunk;
  asm volatile("ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(chunk[0]), "=r"(chunk[1]), "=r"(chunk[2]), "=r"(chunk[3])
               : "l"(source));
  return chunk;
}

/// Predicated, where the compiler would branch around the address and the value too.
COHORT_DEVICE void store_chunk(void* destination, const Chunk& chunk, bool exists) {
  asm volatile(
      "{ .reg .pred exists; setp.ne.b32 exists, %5, 0;\n"
      "@exists st.global.v4.b32 [%0], {%1, %2, %3, %4}; }" ::"l"(destination),
      "r"(chunk[0]), "r"(chunk[1]), "r"(chunk[2]), "r"(chunk[3]), "r"(int{exists})
      : "memory");
}

COHORT_DEVICE void cp_async_wait_all() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// The mbarrier that counts a TMA load's bytes. `multicast` sends them to both blocks of a cluster.
struct TmaArrival {
  Mbarrier barrier;
  bool multicast = false;
};

/// Elements outside the tensor arrive as zeros, and count towards the barrier's bytes.
COHORT_DEVICE void tma_load(int offset, const TensorMap* map, int element, int line, int matrix,
                            TmaArrival arrival) {
#define COHORT_DETAIL_COPY(multicast, mask)                                                   \
  asm volatile(                                                                               \
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" multicast \
      " [%0], [%1, {%2, %3, %4}], [%5]" mask ";" ::"r"(shared_address(offset)),               \
      "l"(map), "r"(element), "r"(line), "r"(matrix), "r"(arrival.barrier.address())          \
      : "memory")
  if (arrival.multicast) {  // NOLINT(bugprone-branch-clone): the texts differ.
    COHORT_DETAIL_COPY(".multicast::cluster", ", 3");
  } else {
    COHORT_DETAIL_COPY("", "");
  }
#undef COHORT_DETAIL_COPY
}

/// TMA's im2col mode: consecutive pixels from `at` on, offset by `shift`, innermost axis first.
COHORT_DEVICE void tma_load_im2col(int offset, const TensorMap* map, const int (&at)[map_axes],
                                   const std::uint16_t (&shift)[3], TmaArrival arrival) {
#define COHORT_DETAIL_COPY(multicast, mask)                                       \
  asm volatile(                                                                   \
      "cp.async.bulk.tensor.5d.shared::cluster.global.im2col"                     \
      ".mbarrier::complete_tx::bytes" multicast                                   \
      " [%0], [%1, {%2, %3, %4, %5, %6}], [%7], {%8, %9, %10}" mask               \
      ";" ::"r"(shared_address(offset)),                                          \
      "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]),       \
      "r"(arrival.barrier.address()), "h"(shift[0]), "h"(shift[1]), "h"(shift[2]) \
      : "memory")
  if (arrival.multicast) {  // NOLINT(bugprone-branch-clone): the texts differ.
    COHORT_DETAIL_COPY(".multicast::cluster", ", 3");
  } else {
    COHORT_DETAIL_COPY("", "");
  }
#undef COHORT_DETAIL_COPY
}

/// TMA's tiled mode, on a tensor of five axes.
COHORT_DEVICE void tma_load_5d(int offset, const TensorMap* map, const int (&at)[map_axes],
                               Mbarrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(shared_address(offset)),
      "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "r"(barrier.address())
      : "memory");
}

/// From shared memory. Elements outside the tensor are not written.
COHORT_DEVICE void tma_store_5d(int offset, const TensorMap* map, const int (&at)[map_axes]) {
  asm volatile(
      "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];\n"
      "cp.async.bulk.commit_group;" ::"r"(shared_address(offset)),
      "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])
      : "memory");
}

/// Waits until the stores that this thread started have read their shared memory.
COHORT_DEVICE void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

COHORT_DEVICE void prefetch_tensor_map(const TensorMap* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/// Writes a map of one matrix to global memory, with the type and box of `pattern`.
COHORT_DEVICE void write_tensor_map(TensorMap* map, const TensorMap& pattern,
                                    const MappedTensor& tensor) {
  *map = pattern;
  asm volatile(
      "{\n"
      ".reg .b64 map;\n"
      "cvta.to.global.u64 map, %0;\n"
      "tensormap.replace.tile.global_address.global.b1024.b64 [map], %1;\n"
      "tensormap.replace.tile.global_dim.global.b1024.b32 [map], 0, %2;\n"
      "tensormap.replace.tile.global_dim.global.b1024.b32 [map], 1, %3;\n"
      "tensormap.replace.tile.global_stride.global.b1024.b64 [map], 0, %4;\n"
      "fence.proxy.tensormap::generic.release.gpu;\n"
      "}" ::"l"(map),
      "l"(tensor.data), "r"(tensor.line_length), "r"(tensor.lines), "l"(tensor.line_stride)
      : "memory");
}

/// Must precede a thread's first copy through a map that a kernel wrote.
COHORT_DEVICE void acquire_tensor_map(const TensorMap* map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
}

}  // namespace cohort::detail
