// A grouped 3x3 convolution in fp16 and both its gradients, checked on the host.
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <random>
#include <vector>

#include "cohort/grouped_conv.hpp"
#include "gpu.hpp"

namespace {

using cohort::f16;
using quickstart::OnDevice;
using quickstart::require;

constexpr int batch = 2;
constexpr int size = 10;
constexpr int groups = 8;
constexpr int channels = 8;  // In each group, of both x and y.
constexpr int pixels = batch * size * size;

/// Small integers keep every sum exact.
std::vector<float> small_integers(int count, std::mt19937& engine) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(engine() % 5) - 2;
  return values;
}

/// An input on the device, its gradient or output there, and what that should be.
struct Tensor {
  Tensor(int count, std::mt19937& engine)
      : values(small_integers(count, engine)),
        expected(count),
        input(std::vector<f16>(values.begin(), values.end())),
        result(std::vector(count, f16(NAN))) {}

  [[nodiscard]] int count_wrong() const {
    const std::vector<f16> got = result.to_host();
    int wrong = 0;
    for (std::size_t i = 0; i < got.size(); ++i) wrong += static_cast<float>(got[i]) != expected[i];
    return wrong;
  }

  std::vector<float> values;
  std::vector<float> expected;
  OnDevice<f16> input;
  OnDevice<f16> result;
};

template <class Conv>
void run_with_workspace(const Conv& conv) {
  const OnDevice scratch{std::vector<std::byte>(cohort::workspace_bytes(conv))};
  require(cohort::run(conv, {scratch.data(), scratch.bytes()}));
  require(GPU(DeviceSynchronize)());
}

/// Each product of an x and a w belongs to one y. Images are NHWGC and the filter is GKYXC.
void compute_expected(Tensor& x, Tensor& w, Tensor& y) {
  for (int to = 0; to < pixels * groups * channels; ++to) {
    const int pixel = to / (groups * channels);
    const int group = to / channels % groups;
    for (int tap = 0; tap < 9; ++tap) {
      const int row = (pixel / size % size) + (tap / 3) - 1;
      const int column = (pixel % size) + (tap % 3) - 1;
      if (row < 0 || row >= size || column < 0 || column >= size) continue;
      const int source = (((pixel / (size * size) * size) + row) * size) + column;
      for (int c = 0; c < channels; ++c) {
        const int from = (((source * groups) + group) * channels) + c;
        const int weight = (((to % (groups * channels) * 9) + tap) * channels) + c;
        y.expected[to] += x.values[from] * w.values[weight];
        x.expected[from] += y.values[to] * w.values[weight];
        w.expected[weight] += y.values[to] * x.values[from];
      }
    }
  }
}

}  // namespace

int main() {
  cohort::Device device{};
  require(cohort::current_device(device));

  std::mt19937 engine(1);
  Tensor x(pixels * groups * channels, engine);
  Tensor w(groups * channels * 9 * channels, engine);
  Tensor y(pixels * groups * channels, engine);

  const cohort::ConvAxis axis{.size = size, .filter = 3, .pad_before = 1, .pad_after = 1};
  const cohort::ConvShape shape{.batch = batch,
                                .groups = groups,
                                .in_channels = channels,
                                .out_channels = channels,
                                .height = axis,
                                .width = axis};
  run_with_workspace(cohort::ConvForward<f16>{
      .shape = shape, .x = {x.input.data()}, .w = {w.input.data()}, .y = {y.result.data()}});
  run_with_workspace(cohort::ConvBackwardData<f16>{
      .shape = shape, .dy = {y.input.data()}, .w = {w.input.data()}, .dx = {x.result.data()}});
  run_with_workspace(cohort::ConvBackwardWeight<f16>{
      .shape = shape, .x = {x.input.data()}, .dy = {y.input.data()}, .dw = {w.result.data()}});

  compute_expected(x, w, y);
  const int wrong = y.count_wrong() + x.count_wrong() + w.count_wrong();
  std::printf("grouped_conv: y, dx and dw of %d groups in fp16 for %s: %s, %d elements wrong\n",
              groups, cohort::name(device.target), wrong == 0 ? "pass" : "FAIL", wrong);
  return wrong == 0 ? 0 : 1;
}
