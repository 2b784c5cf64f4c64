// A custom epilogue: attention scores for sequences of different lengths. Scaling, soft-capping and
// the causal mask happen on the fp32 sums, before the one write to memory.
#include <cmath>
#include <cstdio>
#include <vector>

#include "cohort/grouped_gemm.hpp"
#include "support/device.hpp"
#include "support/device_buffer.hpp"
#include "support/error.hpp"
#include "support/program.hpp"
#include "support/random.hpp"
#include "support/tolerance.hpp"

using cohort::bf16;

struct CausalScores {
  float scale;
  float cap;
  /// Device memory: how many keys each sequence had cached before its first query.
  const int* cached;

  /// `run` calls this before it launches anything.
  [[nodiscard]] cohort::Status check() const {
    if (cached != nullptr) return {};
    return cohort::Status(cohort::StatusCode::invalid_argument, "cached = null: must be given");
  }

  COHORT_DEVICE float operator()(float sum, cohort::GemmPosition at) const {
    if (at.column > cached[at.group] + at.row) return -INFINITY;
    return cap * tanhf(sum * scale / cap);
  }
};

// The rest runs it and checks the result.
namespace {

namespace support = cohort::support;
using support::DeviceBuffer;
using support::ElementType;

constexpr int head_size = 64;
constexpr float scale = 0.125F;
constexpr float cap = 2;

struct Sequence {
  int queries;
  int cached;
  int keys = cached + queries;
  std::vector<double> q = support::random_values(ElementType::bf16, queries* head_size, keys);
  std::vector<double> k = support::random_values(ElementType::bf16, keys* head_size, keys + 1);
  DeviceBuffer a{support::encode(ElementType::bf16, q)};
  DeviceBuffer b{support::encode(ElementType::bf16, k)};
  DeviceBuffer e{sizeof(float) * queries * keys};
};

bool is_right(const Sequence& sequence) {
  const std::vector<float> scores = sequence.e.download<float>();
  for (int i = 0; i < sequence.queries; ++i) {
    for (int j = 0; j < sequence.keys; ++j) {
      support::ReferenceSum sum;
      for (int d = 0; d < head_size; ++d) {
        sum.add(sequence.q[(i * head_size) + d] * sequence.k[(j * head_size) + d]);
      }
      // tanh has a slope of at most 1, and adds a few roundings of its own.
      const double allowed = (scale * tolerance(ElementType::f32, sum)) + (cap * 0x1p-21);
      const float score = scores[(i * sequence.keys) + j];
      const double error = std::abs(score - (cap * std::tanh(sum.value * scale / cap)));
      if (j > sequence.cached + i ? score != -INFINITY : !(error <= allowed)) return false;
    }
  }
  return sequence.e.guards_intact();
}

bool run_example(const support::Arguments& /*arguments*/) {
  const std::string device = support::device_info().description;
  const Sequence sequences[] = {{150, 0}, {1, 300}, {37, 91}};
  std::vector<cohort::GemmGroup<bf16, float>> groups;
  std::vector<int> cached;
  for (const Sequence& sequence : sequences) {
    groups.push_back({sequence.a.data<bf16>(), sequence.b.data<bf16>(), sequence.e.data<float>(),
                      sequence.queries, sequence.keys, head_size});
    cached.push_back(sequence.cached);
  }
  const DeviceBuffer cached_on_device(cached);

  const cohort::GroupedGemmList<bf16, float> gemm{.groups = groups};
  const DeviceBuffer workspace(cohort::workspace_bytes(gemm));
  support::check(cohort::run(gemm, workspace.workspace(), {},
                             CausalScores{scale, cap, cached_on_device.data<int>()}));

  bool passed = true;
  for (const Sequence& sequence : sequences) passed = passed && is_right(sequence);
  std::printf("attention scores on %s: %s\n", device.c_str(), passed ? "pass" : "FAIL");
  return passed;
}

}  // namespace

int main(int argc, char** argv) { return support::run_program(argc, argv, run_example); }
