// Touches an accumulator while its wgmma is in flight, which the cuda build must refuse.
#include <cstdint>

namespace {

__device__ void multiply(float (&sum)[4], std::uint64_t tile) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "l"(tile));
}

}  // namespace

__global__ void touches_accumulator(float* data, std::uint64_t tile) {
  float sum[4] = {};
  asm volatile("wgmma.fence.sync.aligned;");
  multiply(sum, tile);
  sum[0] *= data[0];
  multiply(sum, tile);
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  data[threadIdx.x] = sum[0] + sum[1] + sum[2] + sum[3];
}
