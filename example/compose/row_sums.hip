// An epilogue on the whole tile: a batched GEMM that also gives the sum of each row of its result.
//
// Each wave reduces its own accumulators, 32 columns at a time. A second, small kernel adds those
// parts in a fixed order, so no atomic is needed and the bits are always the same.
#include <cstdint>
#include <cstdio>
#include <vector>

#include "cohort/blocks.hpp"
#include "cohort/grouped_gemm.hpp"
#include "support/device.hpp"
#include "support/device_buffer.hpp"
#include "support/error.hpp"
#include "support/program.hpp"
#include "support/random.hpp"
#include "support/tolerance.hpp"

namespace blocks = cohort::blocks;
using cohort::bf16;

class BatchedGemm {
 public:
  struct Params {
    const bf16* a;    ///< [batch, m, k]
    const bf16* b;    ///< [batch, n, k]
    bf16* e;          ///< [batch, m, n]
    float* parts;     ///< [batch, bands, m]
    float* row_sums;  ///< [batch, m]
    int batch;
    int m;
    int n;
    int k;

    [[nodiscard]] COHORT_HOST_DEVICE int bands() const {
      return (n + blocks::row_band_columns - 1) / blocks::row_band_columns;
    }
  };
  using A = cohort::MatrixStack<bf16>;
  using B = A;
  struct Output : cohort::MatrixOutput<bf16> {
    float* parts;  ///< Of the tile's corner.
    int m;
  };

  static A a_stack(const Params& p) { return {p.a, p.m, p.k, p.batch}; }
  static B b_stack(const Params& p) { return {p.b, p.n, p.k, p.batch}; }
  static std::int64_t tiles(const Params& p, cohort::TileShape shape) {
    return p.batch * cohort::TileOrder(p.m, p.n, shape).count();
  }

  COHORT_DEVICE BatchedGemm(const Params& p, cohort::TileShape shape) : p_(p), shape_(shape) {}

  COHORT_DEVICE bool find(int tile) {
    const cohort::TileOrder order(p_.m, p_.n, shape_);
    matrix_ = tile / static_cast<int>(order.count());
    at_ = order.corner(tile % static_cast<int>(order.count()));
    return true;
  }

  COHORT_DEVICE cohort::StackTile a() const { return {matrix_, at_.row}; }
  COHORT_DEVICE cohort::StackTile b() const { return {matrix_, at_.column}; }
  COHORT_DEVICE Output output() const {
    bf16* corner = p_.e + (((std::int64_t{matrix_} * p_.m) + at_.row) * p_.n) + at_.column;
    const std::int64_t band =
        (std::int64_t{matrix_} * p_.bands()) + (at_.column / blocks::row_band_columns);
    return {cohort::row_major_output(corner, p_.n, p_.m - at_.row, p_.n - at_.column),
            p_.parts + (band * p_.m) + at_.row, p_.m};
  }

 private:
  const Params& p_;
  cohort::TileShape shape_;
  cohort::TileOrder::Corner at_{};
  int matrix_ = 0;
};

struct SumRows {
  template <class Accumulators>
  COHORT_DEVICE static void apply(const BatchedGemm::Output& tile, const Accumulators& acc) {
    blocks::reduce_rows(
        acc, tile, 0, [](float a, float b) { return a + b; },
        [&](int row, int column, float sum) {
          blocks::global_store(tile.parts + (column / blocks::row_band_columns * tile.m) + row,
                               sum);
        });
  }
};

struct WithRowSums : blocks::DefaultParts {
  template <cohort::Config, class Problem>
  using Epilogue = blocks::EpilogueChain<Problem, SumRows>;
};

struct AddBands {
  using Params = BatchedGemm::Params;
  static constexpr int threads = 128;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& p) {
    const int row = (blocks::block_index() * threads) + blocks::thread_index();
    if (row >= p.batch * p.m) return;
    const float* parts = p.parts + (std::int64_t{row / p.m} * p.bands() * p.m) + (row % p.m);
    float sum = 0;
    for (int band = 0; band < p.bands(); ++band)
      sum += blocks::global_load(parts + (std::int64_t{band} * p.m));
    blocks::global_store(p.row_sums + row, sum);
  }
};

cohort::Status gemm_with_row_sums(const BatchedGemm::Params& p, cohort::Stream stream) {
  const cohort::Status status = cohort::run_tiles<BatchedGemm, WithRowSums>(p, stream);
  const int grid = ((p.batch * p.m) + AddBands::threads - 1) / AddBands::threads;
  return status ? blocks::launch<AddBands>(p, grid, stream) : status;
}

// The rest runs it and checks the result.
namespace {

namespace support = cohort::support;
using support::DeviceBuffer;
using support::ElementType;

struct Trial {
  Trial(int batch, int m, int n, int k)
      : p{.batch = batch, .m = m, .n = n, .k = k},
        a(support::random_values(ElementType::bf16, std::int64_t{batch} * m * k, 1)),
        b(support::random_values(ElementType::bf16, std::int64_t{batch} * n * k, 2)),
        device_a(support::encode(ElementType::bf16, a), {.guarded = false}),
        device_b(support::encode(ElementType::bf16, b), {.guarded = false}),
        e(sizeof(bf16) * batch * m * n),
        parts(sizeof(float) * batch * p.bands() * m),
        row_sums(sizeof(float) * batch * m) {
    p = {device_a.data<bf16>(),
         device_b.data<bf16>(),
         e.data<bf16>(),
         parts.data<float>(),
         row_sums.data<float>(),
         batch,
         m,
         n,
         k};
  }

  /// Of every `spacing`-th row.
  [[nodiscard]] bool is_right(int spacing = 1) const {
    support::check(gemm_with_row_sums(p, {}));
    const std::vector<double> products = support::decode(ElementType::bf16, e.download());
    const std::vector<float> sums = row_sums.download<float>();
    for (std::int64_t row = 0; row < std::ssize(sums); row += spacing) {
      support::ReferenceSum total;
      for (std::int64_t column = 0; column < p.n; ++column) {
        support::ReferenceSum sum;
        for (int i = 0; i < p.k; ++i) {
          const double term = a[(row * p.k) + i] * b[(((row / p.m * p.n) + column) * p.k) + i];
          sum.add(term);
          total.add(term);
        }
        if (!agrees(products[(row * p.n) + column], ElementType::bf16, sum)) return false;
      }
      if (!agrees(sums[row], ElementType::f32, total)) return false;
    }
    return e.guards_intact() && parts.guards_intact() && row_sums.guards_intact();
  }

  BatchedGemm::Params p;
  std::vector<double> a;
  std::vector<double> b;
  DeviceBuffer device_a;
  DeviceBuffer device_b;
  DeviceBuffer e;
  DeviceBuffer parts;
  DeviceBuffer row_sums;
};

bool compare_with_grouped_gemm() {
  constexpr int batch = 16;
  constexpr int side = 2048;
  const Trial trial(batch, side, side, side);
  const bool is_right = trial.is_right(1021);
  std::vector<std::int32_t> ends;
  for (int i = 1; i <= batch; ++i) ends.push_back(i * side);
  const DeviceBuffer row_ends(ends);
  const cohort::GroupedGemm<bf16> gemm{
      trial.p.a, trial.p.b,   trial.p.e, row_ends.data<std::int32_t>(),
      batch,     ends.back(), side,      side};
  const support::DeviceStream stream;
  const auto on = static_cast<cohort::Stream>(stream.handle());
  const std::vector<double> times =
      support::median_times_us(stream, {[&] { support::check(gemm_with_row_sums(trial.p, on)); },
                                        [&] { support::check(cohort::run(gemm, {}, on)); }});
  std::printf("16 x 2048^3: %.0f us with row sums, %.0f us for GroupedGemm\n", times[0], times[1]);
  return is_right;
}

bool run_example(const support::Arguments& /*arguments*/) {
  // The second problem is not aligned, and so takes the element loader.
  const bool passed = Trial(3, 150, 296, 72).is_right() && Trial(2, 70, 67, 45).is_right() &&
                      (support::is_emulator() || compare_with_grouped_gemm());
  std::printf("row sums on %s: %s\n", support::device_info().description.c_str(),
              passed ? "pass" : "FAIL");
  return passed;
}

}  // namespace

int main(int argc, char** argv) { return support::run_program(argc, argv, run_example); }
