// Kernels with the faults that the checks on machine code look for. They are never launched.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

constexpr int live_values = 320;

__global__ void indexes_private_array(float* data, int index) {
  float values[live_values];
  for (int i = 0; i < live_values; ++i) values[i] = data[threadIdx.x + i];
  data[threadIdx.x] = values[index];
}

// No target has this many registers for each of 1024 threads.
__global__ __launch_bounds__(1024) void spills_registers(volatile float* data) {
  float values[live_values];
#pragma unroll
  for (float& value : values) value = data[threadIdx.x];
#pragma unroll
  for (int i = 0; i < live_values; ++i) data[threadIdx.x] = values[live_values - 1 - i];
}

int main() { return 0; }
