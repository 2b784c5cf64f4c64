// Multiplies each expert's tokens by its weights in one launch, and checks the result on the host.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

#include "cohort/grouped_gemm.hpp"
#include "gpu.hpp"

using cohort::bf16;
using quickstart::OnDevice;
using quickstart::require;

int main() {
  cohort::Device device{};
  require(cohort::current_device(device));

  const std::vector<std::int32_t> ends{37, 37, 170, 200};  // The second expert got no token.
  constexpr int experts = 4;
  constexpr int rows = 200;
  constexpr int n = 192;
  constexpr int k = 256;

  std::mt19937 engine(1);
  std::normal_distribution<float> normal;
  std::vector<bf16> tokens(rows * k);
  std::vector<bf16> weights(experts * n * k);
  std::ranges::generate(tokens, [&] { return bf16(normal(engine)); });
  std::ranges::generate(weights, [&] { return bf16(normal(engine)); });
  const OnDevice a(tokens);
  const OnDevice b(weights);
  const OnDevice e(std::vector(rows * n, bf16(NAN)));
  const OnDevice row_ends(ends);

  const cohort::GroupedGemm<bf16> gemm{.a = a.data(),
                                       .b = b.data(),
                                       .e = e.data(),
                                       .row_ends = row_ends.data(),
                                       .groups = experts,
                                       .max_rows = rows,
                                       .n = n,
                                       .k = k};
  const OnDevice scratch{std::vector<std::byte>(cohort::workspace_bytes(gemm))};
  require(cohort::run(gemm, {scratch.data(), scratch.bytes()}));

  const std::vector<bf16> result = e.to_host();
  int wrong = 0;
  for (int i = 0; i < rows * n; ++i) {
    const int row = i / n;
    const auto expert = std::ranges::upper_bound(ends, row) - ends.begin();
    double sum = 0;
    double magnitude = 0;
    for (int j = 0; j < k; ++j) {
      const double product = static_cast<float>(tokens[(row * k) + j]) *
                             static_cast<float>(weights[(((expert * n) + (i % n)) * k) + j]);
      sum += product;
      magnitude += std::abs(product);
    }
    // One rounding to bf16, and k to fp32.
    const double tolerance = (std::abs(sum) * 0x1p-8) + (magnitude * k * 0x1p-24);
    if (!(std::abs(static_cast<float>(result[i]) - sum) <= tolerance)) ++wrong;
  }
  std::printf("grouped GEMM: %d experts, %d x %d x %d bf16 for %s: %s, %d of %d values wrong\n",
              experts, rows, n, k, cohort::name(device.target), wrong == 0 ? "pass" : "FAIL", wrong,
              rows * n);
  return wrong == 0 ? 0 : 1;
}
