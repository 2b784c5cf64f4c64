#include <limits>

#include "cohort/op/routing/arguments.hpp"
#include "moe/reference.hpp"
#include "moe/tensor.hpp"
#include "support/random.hpp"
#include "test/moe/harness.hpp"
#include "test/support/emulator_settings.hpp"

namespace cohort::test {
namespace {

using Rows = std::vector<std::int32_t>;
using support::DeviceBuffer;
using Combining = DeviceTest;
using CombiningLarge = LargeDeviceTest;

struct Sizes {
  std::int64_t tokens;
  std::int64_t top_k;
  std::int64_t max_rows;
  std::int64_t n;
  std::int64_t e_offset = 0;
  std::int64_t e_gap = 0;
  std::int64_t y_offset = 0;
  std::int64_t y_gap = 0;
  bool has_weights = true;
};

template <class In, class Out = In>
struct CombineTrial {
  /// Without `chosen`, the rows are random, and some are out of range.
  explicit CombineTrial(const Sizes& sizes, const Rows& chosen = {})
      : e({.rows = sizes.max_rows,
           .columns = sizes.n,
           .type = support::element_type_of<In>,
           .offset = sizes.e_offset,
           .gap = sizes.e_gap}),
        y({.rows = sizes.tokens,
           .columns = sizes.n,
           .type = support::element_type_of<Out>,
           .offset = sizes.y_offset,
           .gap = sizes.y_gap}),
        rows(chosen) {
    support::Random random(sizes.n + sizes.top_k);
    e.fill_random(random.bits());
    while (std::ssize(rows) < sizes.tokens * sizes.top_k) {
      rows.push_back(random.between(-1, sizes.max_rows));
    }
    for (const std::int32_t row : rows) {
      const double weight = sizes.has_weights ? random.normal() : 1;
      weights.push_back(row >= 0 && row < sizes.max_rows ? weight : std::nan(""));
    }
    device_rows = DeviceBuffer(rows, {.guarded = false});
    device_weights = DeviceBuffer(weights, {.guarded = false});
    args = {e.data<In>(),
            device_rows.data<std::int32_t>(),
            sizes.has_weights ? device_weights.data<float>() : nullptr,
            y.data<Out>(),
            sizes.tokens,
            sizes.top_k,
            sizes.max_rows,
            sizes.n,
            sizes.e_gap == 0 ? 0 : e.shape().stride(),
            sizes.y_gap == 0 ? 0 : y.shape().stride()};
  }

  /// Checks the last token and every `spacing`-th before it.
  void expect_right(std::int64_t spacing = 1) const {
    must_run(args);
    for (std::int64_t token = args.tokens - 1; token >= 0; token -= spacing) {
      std::vector<double> factors;
      std::vector<std::vector<double>> terms(args.n);
      for (std::int64_t slot = token * args.top_k; slot < (token + 1) * args.top_k; ++slot) {
        if (rows[slot] < 0 || rows[slot] >= args.max_rows) continue;
        factors.push_back(weights[slot]);
        auto column = terms.begin();
        for (const double value : e.row(rows[slot])) (column++)->push_back(value);
      }
      const std::vector<double> result = y.row(token);
      for (std::int64_t i = 0; i < args.n; ++i) {
        const auto expected = moe::reference::dot(factors, terms[i], y.shape().type);
        ASSERT_TRUE(expected.admits(result[i]))
            << "y[" << token << ", " << i << "] = " << result[i] << ", not " << expected.value
            << "; top_k " << args.top_k << ", n " << args.n;
      }
    }
    EXPECT_TRUE(y.surroundings_intact());
  }

  moe::Tensor e;
  moe::Tensor y;
  Rows rows;
  std::vector<float> weights;
  DeviceBuffer device_rows;
  DeviceBuffer device_weights;
  Combine<In, Out> args;
};

TEST_F(Combining, AnySizesTypesAndAlignments) {
  support::Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const auto skew = [&] { return random.pick<std::int64_t>({0, 0, 0, 0, 1, 4, 8}); };
    const Sizes sizes{random.between(1, 9),
                      random.pick({0, 1, 2, 3, 8, 11}),
                      random.between(0, 12),
                      random.pick({1, 13, 8, 36, 64, 264}),
                      skew(),
                      skew(),
                      skew(),
                      skew(),
                      !random.one_in(4)};
    CombineTrial<bf16>(sizes).expect_right();
    CombineTrial<float, f16>(sizes).expect_right();
    CombineTrial<f16, float>(sizes).expect_right();
  }
}

TEST_F(Combining, G6ATokenWithoutAValidSlotGetsZeros) {
  using Limits = std::numeric_limits<std::int32_t>;
  CombineTrial<bf16>({4, 2, 3, 24}, {-1, 3, 2, -1, Limits::max(), Limits::min(), 0, 1})
      .expect_right();
  CombineTrial<bf16> none({9, 2, 18, 24}, Rows(18, -1));
  none.e.poison();
  none.expect_right();
}

TEST_F(Combining, AddsInTheOrderOfTheSlots) {
  // 1 is lost beside 2^24, so the sum tells in which order it was made.
  const DeviceBuffer e(std::vector<float>{0x1p24F, -0x1p24F, 1});
  const DeviceBuffer rows(Rows{0, 1, 2, 2, 0, 1});
  const DeviceBuffer y(2 * sizeof(f16));
  must_run(Combine<float, f16>{e.data<float>(), rows.data<std::int32_t>(), nullptr, y.data<f16>(),
                               2, 3, 3, 1});
  EXPECT_THAT(decode(support::ElementType::f16, y.download()), testing::ElementsAre(1, 0));
}

TEST_F(Combining, G5RowsPastTwoToThe32Bytes) {
  set_emulator_memory(std::size_t{16} << 30);
  for (const std::int64_t n : {16, 13}) {
    const std::int64_t gap = (std::int64_t{1} << 29) - n;
    CombineTrial<bf16>({.tokens = 2, .top_k = 3, .max_rows = 6, .n = n, .e_gap = gap},
                       {5, 0, 3, 4, 1, 5})
        .expect_right();
    CombineTrial<bf16>({.tokens = 6, .top_k = 2, .max_rows = 9, .n = n, .y_gap = gap})
        .expect_right();
  }
}

TEST_F(Combining, ThreadsTakeSeveralChunks) {
  CombineTrial<bf16>({support::device_info().compute_units * 260, 1, 7, 1024}).expect_right(97);
}

TEST_F(CombiningLarge, G5FortyThousandTokens) {
  CombineTrial<bf16>({40000, 8, 320000, 8192}).expect_right(499);
}

TEST_F(Combining, RefusesBeforeItWrites) {
  const CombineTrial<bf16> trial({3, 2, 6, 16});
  const Combine<bf16>& valid = trial.args;
  expect_refusal(valid, "tokens = -1", [](auto& args) { args.tokens = -1; });
  expect_refusal(valid, "max_rows = -1", [](auto& args) { args.max_rows = -1; });
  expect_refusal(valid, "n = -1", [](auto& args) { args.n = -1; });
  expect_refusal(valid, "tokens = unset", leave_out(&Combine<bf16>::tokens));
  expect_refusal(valid, "top_k = unset", leave_out(&Combine<bf16>::top_k));
  expect_refusal(valid, "max_rows = unset", leave_out(&Combine<bf16>::max_rows));
  expect_refusal(valid, "n = unset", leave_out(&Combine<bf16>::n));
  expect_refusal(valid, "must not overlap e", [](auto& args) { args.e = args.y + 47; });
  expect_refusal(valid, "must not overlap slot_rows",
                 [](auto& args) { args.slot_rows = reinterpret_cast<std::int32_t*>(args.y); });
  expect_refusal(valid, "must not overlap weights",
                 [](auto& args) { args.weights = reinterpret_cast<float*>(args.y); });
  expect_refusal(valid, "e = null", [](auto& args) { args.e = nullptr; });
  expect_refusal(valid, "y = null", [](auto& args) { args.y = nullptr; });
  expect_refusal(valid, "slot_rows = null", [](auto& args) { args.slot_rows = nullptr; });
  expect_refusal(valid, "e_stride = 15", [](auto& args) { args.e_stride = 15; });
  expect_refusal(valid, "y_stride = -16", [](auto& args) { args.y_stride = -16; });
  expect_refusal(valid, "must span", [](auto& args) { args.y_stride = std::int64_t{1} << 62; });
  EXPECT_TRUE(support::is_poison(trial.y.bytes()));
  must_run(Combine<bf16>{.top_k = 2, .n = 16});
}

}  // namespace
}  // namespace cohort::test
