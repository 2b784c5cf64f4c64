// Asynchronous copies into shared memory: a chunk for each thread, or a box by the copy engine.
#pragma once

#include <cstdint>

#include "cohort/arch/nvidia/barrier.hpp"
#include "cohort/core/tensor_map.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

/// Copies 16 bytes, or writes zeros without reading `source`.
COHORT_DEVICE void start_chunk_copy(int offset, const void* source, bool exists) {
  asm volatile(
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(offset)),
      "l"(source), "r"(exists ? 16 : 0)
      : "memory");
}

/// The same for 8 bytes.
COHORT_DEVICE void start_half_chunk_copy(int offset, const void* source, bool exists) {
  asm volatile(
      "cp.async.ca.shared.global.L2::128B [%0], [%1], 8, %2;" ::"r"(shared_address(offset)),
      "l"(source), "r"(exists ? 8 : 0)
      : "memory");
}

/// Into registers, for data that has to be rewritten on its way.
COHORT_DEVICE Chunk load_chunk(const void* source, bool exists) {
  Chunk chunk{};
  if (!exists) return chunk;
  asm volatile("ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(chunk[0]), "=r"(chunk[1]), "=r"(chunk[2]), "=r"(chunk[3])
               : "l"(source));
  return chunk;
}

COHORT_DEVICE void await_chunk_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// Elements outside the tensor arrive as zeros, and count towards the barrier's bytes.
COHORT_DEVICE void start_box_copy(int offset, const TensorMap* map, int element, int line,
                                  int matrix, SharedBarrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(offset)),
      "l"(map), "r"(element), "r"(line), "r"(matrix), "r"(barrier.address())
      : "memory");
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
