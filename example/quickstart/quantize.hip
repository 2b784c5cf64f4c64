// Quantizes a bf16 matrix to fp8 in groups of 128, and checks codes and scales on the host.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "cohort/quantize.hpp"

#if COHORT_NVIDIA
#define GPU(name) cuda##name
#else
#define GPU(name) hip##name
#endif

namespace {

void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "quantize: %s\n", message);
  std::exit(2);
}

void require(const cohort::Status& status) { require(static_cast<bool>(status), status.message()); }
void require(GPU(Error_t) error) { require(error == GPU(Success), GPU(GetErrorString)(error)); }

template <class T>
T* to_device(const std::vector<T>& host) {
  void* device = nullptr;
  require(GPU(Malloc)(&device, host.size() * sizeof(T)));
  require(GPU(Memcpy)(device, host.data(), host.size() * sizeof(T), GPU(MemcpyHostToDevice)));
  return static_cast<T*>(device);
}

template <class T>
void move_to_host(T* device, std::vector<T>& host) {
  require(GPU(Memcpy)(host.data(), device, host.size() * sizeof(T), GPU(MemcpyDeviceToHost)));
  require(GPU(Free)(device));
}

}  // namespace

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
  std::vector q(x.size(), cohort::fp8_e4m3(NAN));
  std::vector<float> scales(map.size(), NAN);

  cohort::bf16* const device_x = to_device(x);
  const cohort::Quantize<cohort::bf16, cohort::fp8_e4m3> args{
      .x = device_x,
      .q = to_device(q),
      .scales = {to_device(scales), grouping, layout},
      .rows = rows,
      .cols = cols};
  require(cohort::run(args));
  move_to_host(args.q, q);
  move_to_host(args.scales.data, scales);
  require(GPU(Free)(device_x));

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
