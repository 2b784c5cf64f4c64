// A program on the installed cohort::conv_instances: a 1x1 convolution with one channel a group.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>

#include "cohort/conv_instances.hpp"

int main() {
  constexpr int groups = 8;
  constexpr int side = 5;
  constexpr int values = side * side * groups;
  float* x = nullptr;
  if (hipHostMalloc(&x, ((2 * values) + groups) * sizeof(float)) != hipSuccess) return 2;
  float* y = x + values;
  float* w = y + values;
  for (float* value = x; value != w + groups; ++value) *value = 2 + (std::rand() % 100);

  const cohort::precompiled::Conv conv{.type = cohort::precompiled::Type::f32,
                                       .shape = {.batch = 1,
                                                 .groups = groups,
                                                 .in_channels = 1,
                                                 .out_channels = 1,
                                                 .height = {side},
                                                 .width = {side}},
                                       .x = {x},
                                       .w = {w},
                                       .y = {y}};
  cohort::Workspace workspace{nullptr, cohort::precompiled::workspace_bytes(conv)};
  if (hipMalloc(&workspace.data, workspace.bytes) != hipSuccess) return 2;
  if (const cohort::Status status = cohort::precompiled::run(conv, workspace); !status) {
    std::puts(status.message());
    return 2;
  }
  if (hipDeviceSynchronize() != hipSuccess) return 2;

  int right = 0;
  for (int i = 0; i < values; ++i) right += y[i] == x[i] * w[i % groups] ? 1 : 0;
  std::printf("%d of %d values are right\n", right, values);
  return right == values ? 0 : 1;
}
