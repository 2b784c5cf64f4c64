// Stores and reductions alone: K is 0, and a transform gives each accumulator a known value.
#include <algorithm>

#include "test/blocks/product.hpp"
#include "test/support/device_test.hpp"

namespace cohort::test {
namespace {

/// Exact in bf16, and different for all near neighbours.
COHORT_HOST_DEVICE float value_at(int row, int column) {
  return static_cast<float>((((row * 37) + (column * 11)) % 251) - 125);
}

struct FillByPosition {
  template <class Output, class Accumulators>
  COHORT_DEVICE static void apply(const Output& tile, Accumulators& acc) {
    for (int i = 0; i < Accumulators::rows; ++i) {
      for (int j = 0; j < Accumulators::vector_count; ++j) {
        for (int e = 0; e < Accumulators::vector_width; ++e) {
          acc.set(i, j, e,
                  value_at(tile.corner.row + acc.row(i), tile.corner.column + acc.column(j) + e));
        }
      }
    }
  }
};

template <class Transform, template <class> class Store>
struct Chain : blocks::DefaultParts {
  template <Config, class Problem>
  using Epilogue = blocks::EpilogueChain<Problem, Transform, Store<typename Problem::Output>>;
};

template <class Out, template <class> class Store>
void expect_stores() {
  using Trial = ProductTrial<f16, Major::k, Major::k, Out>;
  // In vectors, in single elements, and less than one lane's share.
  for (const Sizes sizes : {Sizes{1, 75, 104, 0}, Sizes{1, 75, 99, 0, 2}, Sizes{1, 1, 1, 0}}) {
    const Trial trial(sizes);
    const Status status = run_tiles<small_config<Loader::element>, typename Trial::Problem,
                                    Chain<FillByPosition, Store>>(trial.params);
    EXPECT_TRUE(trial.holds(status, [](int, int row, int j) { return value_at(row, j); }));
  }
}

using Stores = DeviceTest;

TEST_F(Stores, PutEachAccumulatorInItsPlaceAndNothingElse) {
  expect_stores<bf16, blocks::DefaultStore>();
  expect_stores<float, blocks::DefaultStore>();
  expect_stores<bf16, blocks::DirectStore>();
}

constexpr int m = 75;
constexpr int n = 99;

/// Leaves two m x n matrices, in which each band's result stands at the band's first element.
struct ReduceBothWays {
  template <class Output, class Accumulators>
  COHORT_DEVICE static void apply(const Output& tile, Accumulators& acc) {
    FillByPosition::apply(tile, acc);
    float* corner = tile.side + (tile.corner.row * n) + tile.corner.column;
    blocks::reduce_rows(
        acc, tile, 0, [](float a, float b) { return a + b; },
        [&](int i, int j, float sum) { blocks::global_store(corner + (i * n) + j, sum); });
    blocks::reduce_columns(
        acc, tile, -1000, [](float a, float b) { return a > b ? a : b; },
        [&](int i, int j, float most) { blocks::global_store(corner + ((m + i) * n) + j, most); });
  }
};

using Reductions = DeviceTest;

TEST_F(Reductions, CoverEachBandOnceAndStopAtTheEdge) {
  ProductTrial<f16> trial({1, m, n, 0});
  const support::DeviceBuffer side(sizeof(float) * 2 * m * n);
  trial.params.side = side.data<float>();
  ASSERT_TRUE((run_tiles<small_config<Loader::element>, Product<f16>,
                         Chain<ReduceBothWays, blocks::DirectStore>>(trial.params)));
  const std::vector<float> found = side.download<float>();
  for (int at = 0; at < m * n; ++at) {
    const int i = at / n;
    const int j = at % n;
    double sum = 0;
    for (int column = j; column < std::min(n, j + 32); ++column) sum += value_at(i, column);
    float most = -1000;
    for (int row = i; row < std::min(m, i + 16); ++row) most = std::max(most, value_at(row, j));
    ASSERT_TRUE(j % 32 == 0 ? found[at] == sum : std::isnan(found[at])) << i << ", " << j;
    const float top = found[(m * n) + at];
    ASSERT_TRUE(i % 16 == 0 ? top == most : std::isnan(top)) << i << ", " << j;
  }
  EXPECT_TRUE(side.guards_intact());
}

}  // namespace
}  // namespace cohort::test
