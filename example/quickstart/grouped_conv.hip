// A grouped 3x3 convolution in fp16 and both its gradients, checked on the host.
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "cohort/grouped_conv.hpp"

#if COHORT_NVIDIA
#define GPU(name) cuda##name
#else
#define GPU(name) hip##name
#endif

namespace {

using cohort::f16;

constexpr int batch = 2;
constexpr int size = 10;
constexpr int groups = 8;
constexpr int channels = 8;  // In each group, of both x and y.
constexpr int pixels = batch * size * size;

void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "grouped_conv: %s\n", message);
  std::exit(2);
}

void require(const cohort::Status& status) { require(static_cast<bool>(status), status.message()); }
void require(GPU(Error_t) error) { require(error == GPU(Success), GPU(GetErrorString)(error)); }

/// An input on the device, its gradient or output there, and what that should be.
struct Tensor {
  /// Small integers keep every sum exact.
  Tensor(int count, std::mt19937& engine) : values(count), expected(count) {
    std::vector<f16> halves;
    for (float& value : values) {
      value = static_cast<float>(engine() % 5) - 2;
      halves.emplace_back(value);
    }
    const std::size_t bytes = count * sizeof(f16);
    require(GPU(Malloc)(&input, bytes));
    require(GPU(Memcpy)(input, halves.data(), bytes, GPU(MemcpyHostToDevice)));
    require(GPU(Malloc)(&result, bytes));
    require(GPU(Memset)(result, 0xff, bytes));
  }

  int count_wrong_and_free() const {
    std::vector<f16> got(expected.size());
    require(GPU(Memcpy)(got.data(), result, got.size() * sizeof(f16), GPU(MemcpyDeviceToHost)));
    require(GPU(Free)(input));
    require(GPU(Free)(result));
    int wrong = 0;
    for (std::size_t i = 0; i < got.size(); ++i) wrong += static_cast<float>(got[i]) != expected[i];
    return wrong;
  }

  std::vector<float> values;
  std::vector<float> expected;
  f16* input = nullptr;
  f16* result = nullptr;
};

template <class Conv>
void run_with_workspace(const Conv& conv) {
  cohort::Workspace workspace{.bytes = cohort::workspace_bytes(conv)};
  require(GPU(Malloc)(&workspace.data, workspace.bytes));
  require(cohort::run(conv, workspace));
  require(GPU(DeviceSynchronize)());
  require(GPU(Free)(workspace.data));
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
  run_with_workspace(
      cohort::ConvForward<f16>{.shape = shape, .x = {x.input}, .w = {w.input}, .y = {y.result}});
  run_with_workspace(cohort::ConvBackwardData<f16>{
      .shape = shape, .dy = {y.input}, .w = {w.input}, .dx = {x.result}});
  run_with_workspace(cohort::ConvBackwardWeight<f16>{
      .shape = shape, .x = {x.input}, .dy = {y.input}, .dw = {w.result}});

  compute_expected(x, w, y);
  const int wrong = y.count_wrong_and_free() + x.count_wrong_and_free() + w.count_wrong_and_free();
  std::printf("grouped_conv: y, dx and dw of %d groups in fp16 for %s: %s, %d elements wrong\n",
              groups, cohort::name(device.target), wrong == 0 ? "pass" : "FAIL", wrong);
  return wrong == 0 ? 0 : 1;
}
