// The multi-D functors on their own; the GEMM's tests run them as epilogues.
#include <numbers>

#include "cohort/multi_d.hpp"
#include "cohort/runtime/launch.hpp"
#include "test/moe/harness.hpp"

namespace cohort::test {
namespace {

using support::DeviceBuffer;
using MultiDFunctor = DeviceTest;

template <class Epilogue>
struct ApplyOnce {
  struct Params {
    Epilogue epilogue;
    float sum;
    GemmPosition at;
    float* result;
  };

  static constexpr int threads = 64;
  static constexpr int shared_bytes = 0;

  COHORT_DEVICE static void run(const Params& params) {
    if (detail::thread_index() == 0) *params.result = params.epilogue(params.sum, params.at);
  }
};

template <class Epilogue>
float evaluate(const Epilogue& epilogue, float sum, GemmPosition at = {}) {
  const DeviceBuffer result(sizeof(float));
  support::check(epilogue.check());
  support::check(
      detail::launch<ApplyOnce<Epilogue>>({epilogue, sum, at, result.data<float>()}, 1, {}));
  support::synchronize();
  return result.download<float>()[0];
}

/// Each element holds its own index.
template <class T>
DeviceBuffer counting() {
  std::vector<T> values(100);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = T(static_cast<float>(i));
  return DeviceBuffer(values);
}

struct Digits {
  COHORT_DEVICE float operator()(float sum, float d0, float d1, float d2) const {
    return (((((sum * 100) + d0) * 100) + d1) * 100) + d2;
  }
};

TEST_F(MultiDFunctor, ReadsEachTensorByItsOwnTypeAndStrides) {
  const DeviceBuffer halves = counting<f16>();
  const DeviceBuffer brains = counting<bf16>();
  const DeviceBuffer floats = counting<float>();
  const DeviceBuffer list(
      std::vector<DTensor<float>>{{}, {}, {floats.data<float>() + 7, 1, 10, 30}});
  const MultiD epilogue(Digits{}, DTensor<f16>{halves.data<f16>(), 5, 1, 20},
                        DTensor<bf16>{brains.data<bf16>()},
                        DTensorList<float>{list.data<DTensor<float>>()});
  EXPECT_EQ(evaluate(epilogue, 9, {.row = 3, .column = 4, .group = 2}), 9'59'04'50);
}

TEST_F(MultiDFunctor, SuppliedFunctions) {
  const DeviceBuffer values(std::vector<float>{3, -5, std::nanf("")});
  const DTensor<float> three{values.data<float>()};
  const DTensor<float> minus_five{values.data<float>() + 1};
  const DTensor<float> nan{values.data<float>() + 2};
  EXPECT_EQ(evaluate(MultiD(MultiplyAll{}, three, minus_five), 2), -30);
  EXPECT_EQ(evaluate(MultiD(AddAll<Relu>{}, three, minus_five), 6), 4);
  EXPECT_EQ(evaluate(MultiD(AddAll<Relu>{}, three, minus_five), 1), 0);
  EXPECT_EQ(evaluate(MultiD(AlphaBeta<>{2, 0.5F}, three), 4), 9.5);
  EXPECT_EQ(evaluate(MultiD(AlphaBeta<>{2, 0}, nan), 4), 8);
  EXPECT_NEAR(evaluate(MultiD(AlphaBeta<Silu>{2, 1}, minus_five), 2), -1 / (1 + std::numbers::e),
              1e-6);
  EXPECT_NEAR(evaluate(MultiD(Gelu{}), -1), std::erfc(1 / std::numbers::sqrt2) / -2, 1e-6);
}

TEST_F(MultiDFunctor, NamesTheTensorThatBreaksARule) {
  const DeviceBuffer values(16);
  const DTensor<f16> valid{values.data<f16>()};
  const auto refusal = [&](const auto& second) {
    return std::string(MultiD(MultiplyAll{}, valid, second, valid).check().message());
  };
  using testing::StartsWith;
  EXPECT_THAT(refusal(DTensor<f16>{}), StartsWith("d1.data = null"));
  EXPECT_THAT(refusal(DTensor<f16>{valid.data, -1}), StartsWith("d1.row_stride = -1"));
  EXPECT_THAT(refusal(DTensor<f16>{valid.data, 0, -2}), StartsWith("d1.column_stride = -2"));
  EXPECT_THAT(refusal(DTensor<f16>{valid.data, 0, 0, -3}), StartsWith("d1.group_stride = -3"));
  EXPECT_THAT(refusal(DTensorList<float>{}), StartsWith("d1.groups = null"));
}

}  // namespace
}  // namespace cohort::test
