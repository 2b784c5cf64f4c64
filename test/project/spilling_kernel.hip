// A kernel that the cuda build must refuse. No GPU has this many registers for each of 1024
// threads.
__global__ __launch_bounds__(1024) void spills_registers(volatile float* data) {
  float values[320];
#pragma unroll
  for (float& value : values) value = data[threadIdx.x];
#pragma unroll
  for (int i = 319; i >= 0; --i) data[threadIdx.x] = values[i];
}
