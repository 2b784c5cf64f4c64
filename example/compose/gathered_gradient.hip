// A new operator from a new view: the gradient of expert weights, read straight from the tokens.
//
//   dw[expert] = sum over the expert's packed rows r of  dy[r]^T x tokens[a_rows[r]]
//
// RaggedKGemm needs a copy of the tokens in the experts' order, top_k times their size. Here a view
// gathers them along K as they are loaded, by the lists that Route wrote.
#include <cstdint>
#include <cstdio>
#include <vector>

#include "cohort/compose.hpp"
#include "support/device.hpp"
#include "support/device_buffer.hpp"
#include "support/error.hpp"
#include "support/program.hpp"
#include "support/random.hpp"
#include "support/tolerance.hpp"

using cohort::bf16;
using cohort::Location;

/// B: its row i is a column of the tokens, and its depth k is token a_rows[k].
struct GatheredTokens {
  using Element = bf16;
  static constexpr cohort::Major major = cohort::Major::mn;

  const bf16* tokens;
  const std::int32_t* a_rows;
  std::int64_t stride;
  int rows;
  int depths;

  COHORT_DEVICE const bf16* origin(int /*k*/) const { return tokens; }
  COHORT_DEVICE Location row(int i) const { return {i, i < rows}; }
  COHORT_DEVICE Location depth(int k, int j) const {
    return j < depths - k ? Location{a_rows[k + j] * stride, true} : Location{0, false};
  }
  COHORT_DEVICE static Location locate(Location row, Location depth) {
    return {row.offset + depth.offset, row.exists && depth.exists};
  }
  COHORT_DEVICE static bool rows_adjacent() { return true; }
};

class GatheredGradient {
 public:
  struct Params {
    const bf16* dy;      ///< [packed rows, m]
    const bf16* tokens;  ///< [token_count, n]
    float* dw;           ///< [experts, m, n]
    const std::int32_t* row_ends;
    const std::int32_t* a_rows;
    std::int64_t token_count;
    int experts;
    int m;
    int n;
  };
  using A = cohort::MatrixView<bf16, cohort::Major::mn>;
  using B = GatheredTokens;
  using Output = cohort::MatrixOutput<float>;

  static std::int64_t tiles(const Params& p, cohort::TileShape shape) {
    return p.experts * cohort::TileOrder(p.m, p.n, shape).count();
  }

  COHORT_DEVICE GatheredGradient(const Params& p, cohort::TileShape shape)
      : p_(p), order_(p.m, p.n, shape) {}

  COHORT_DEVICE bool find(int tile) {
    const auto per_expert = static_cast<int>(order_.count());
    expert_ = tile / per_expert;
    at_ = order_.corner(tile % per_expert);
    first_ = expert_ == 0 ? 0 : p_.row_ends[expert_ - 1];
    depth_ = p_.row_ends[expert_] - first_;
    return true;
  }

  COHORT_DEVICE int depth() const { return depth_; }
  COHORT_DEVICE A a() const {
    return {p_.dy + (std::int64_t{first_} * p_.m) + at_.row, 1, p_.m, p_.m - at_.row, depth_};
  }
  COHORT_DEVICE B b() const {
    return {p_.tokens + at_.column, p_.a_rows + first_, p_.n, p_.n - at_.column, depth_};
  }
  COHORT_DEVICE Output output() const {
    float* corner = p_.dw + (((std::int64_t{expert_} * p_.m) + at_.row) * p_.n) + at_.column;
    return cohort::row_major_output(corner, p_.n, p_.m - at_.row, p_.n - at_.column);
  }

 private:
  const Params& p_;
  cohort::TileOrder order_;
  cohort::TileOrder::Corner at_{};
  int expert_ = 0;
  int first_ = 0;
  int depth_ = 0;
};

cohort::Status run_gathered_gradient(const GatheredGradient::Params& p, cohort::Stream stream) {
  const auto has_vectors = [](const bf16* matrix, std::int64_t rows, int columns) {
    return reinterpret_cast<std::uintptr_t>(matrix) % 16 == 0 && columns % 8 == 0 &&
           rows * columns * sizeof(bf16) < (1U << 31U);
  };
  // The origin of dy moves on with each step of 64 rows; that of the tokens stays.
  return has_vectors(p.dy, 64, p.m) && has_vectors(p.tokens, p.token_count, p.n)
             ? cohort::run_tiles<GatheredGradient, cohort::Loader::vector>(p, stream)
             : cohort::run_tiles<GatheredGradient>(p, stream);
}

// The rest runs it and checks the result.
namespace {

namespace support = cohort::support;
using support::DeviceBuffer;
using support::ElementType;

bool is_right_for(int m, int n) {
  const std::vector<std::int32_t> ends{37, 37, 170, 171};  // The second expert got no token.
  constexpr int experts = 4;
  constexpr int token_count = 90;
  support::Random random(1);
  std::vector<std::int32_t> rows(ends.back());
  for (std::int32_t& row : rows) row = static_cast<int>(random.between(0, token_count - 1));
  const auto dy = support::random_values(ElementType::bf16, rows.size() * m, 2);
  const auto tokens = support::random_values(ElementType::bf16, token_count * n, 3);

  const DeviceBuffer a(support::encode(ElementType::bf16, dy), {.guarded = false});
  const DeviceBuffer b(support::encode(ElementType::bf16, tokens), {.guarded = false});
  const DeviceBuffer e(sizeof(float) * experts * m * n);
  const DeviceBuffer row_ends(ends);
  const DeviceBuffer a_rows(rows);
  support::check(run_gathered_gradient(
      {a.data<bf16>(), b.data<bf16>(), e.data<float>(), row_ends.data<std::int32_t>(),
       a_rows.data<std::int32_t>(), token_count, experts, m, n},
      {}));

  const std::vector<float> dw = e.download<float>();
  for (int i = 0; i < experts * m * n; ++i) {
    const int expert = i / (m * n);
    support::ReferenceSum sum;
    for (int r = expert == 0 ? 0 : ends[expert - 1]; r < ends[expert]; ++r) {
      sum.add(dy[(r * m) + (i / n % m)] * tokens[(rows[r] * n) + (i % n)]);
    }
    if (!agrees(dw[i], ElementType::f32, sum)) return false;
  }
  return e.guards_intact();
}

/// A pinned configuration runs on its own target only.
bool is_pinning_right() {
  constexpr cohort::Config pinned{cohort::Target::sm_90, 64, 64, 1, 1, 3, cohort::Loader::element};
  const cohort::Status status =
      cohort::run_tiles<pinned, GatheredGradient>(GatheredGradient::Params{});
  return static_cast<bool>(status) == (support::device_info().target == pinned.target);
}

bool run_example(const support::Arguments& /*arguments*/) {
  const std::string device = support::device_info().description;
  const bool passed = is_right_for(136, 200) && is_right_for(70, 67) && is_pinning_right();
  std::printf("gathered gradient on %s: %s\n", device.c_str(), passed ? "pass" : "FAIL");
  return passed;
}

}  // namespace

int main(int argc, char** argv) { return support::run_program(argc, argv, run_example); }
