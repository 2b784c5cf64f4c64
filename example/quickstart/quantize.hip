// Quantizes a bf16 matrix to fp8 in groups of 128, and checks codes and scales on the host.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "cohort/quantize.hpp"
#include "gpu.hpp"

using quickstart::OnDevice;
using quickstart::require;

int main() {
  cohort::Device device{};
  require(cohort::current_device(device));

  constexpr int rows = 64;
  constexpr int cols = 1024;
  constexpr auto grouping = cohort::Grouping::per_128;
  constexpr auto layout = cohort::ScaleLayout::transposed;
  const cohort::ScaleMap map(grouping, layout, rows, cols);

  std::mt19937 engine(1);
  std::normal_distribution<float> normal;
  std::vector<cohort::bf16> x(rows * cols);
  std::ranges::generate(x, [&] { return cohort::bf16(normal(engine)); });
  const OnDevice device_x(x);
  const OnDevice device_q(std::vector(x.size(), cohort::fp8_e4m3(NAN)));
  const OnDevice device_scales(std::vector<float>(map.size(), NAN));

  require(cohort::run(cohort::Quantize<cohort::bf16, cohort::fp8_e4m3>{
      .x = device_x.data(),
      .q = device_q.data(),
      .scales = {device_scales.data(), grouping, layout},
      .rows = rows,
      .cols = cols}));
  const std::vector<cohort::fp8_e4m3> q = device_q.to_host();
  const std::vector<float> scales = device_scales.to_host();

  // Each group's largest code is 448, and no code is more than half a step from its value.
  int wrong = 0;
  for (int first = 0; first < rows * cols; first += 128) {
    const float scale = scales[map.offset(first / cols, first % cols / 128)];
    float largest_code = 0;
    bool is_close = true;
    for (int i = first; i < first + 128; ++i) {
      const auto code = static_cast<float>(q[i]);
      const float half_step = std::max(std::abs(code) / 16, 0x1p-10F);
      is_close &= std::abs((static_cast<float>(x[i]) / scale) - code) <= 1.001F * half_step;
      largest_code = std::max(largest_code, std::abs(code));
    }
    if (!is_close || largest_code != 448) ++wrong;
  }
  std::printf("quantize: %d x %d bf16 to fp8 for %s: %s, %d of %d groups wrong\n", rows, cols,
              cohort::name(device.target), wrong == 0 ? "pass" : "FAIL", wrong, rows * cols / 128);
  return wrong == 0 ? 0 : 1;
}
