// A loader alone: what it leaves in its shared tile is copied out and compared.
#include "test/blocks/product.hpp"
#include "test/support/device_test.hpp"

namespace cohort::test {
namespace {

template <class T, Major major, Loader loader>
struct CopyStep {
  static constexpr Config config = small_config<loader>;
  using View = MatrixView<T, major>;
  using Load = blocks::ThreadLoader<config, View, config.tile_m>;
  using Tile = typename Load::Tile;
  using Bits = std::conditional_t<sizeof(T) == 1, std::uint8_t,
                                  std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t>>;
  struct Params {
    View view;
    int k;
    Bits* copy;
  };
  static constexpr Target target = config.target;
  static constexpr int threads = detail::mma_threads(config);
  static constexpr int shared_bytes = Tile::bytes;
  static constexpr int step = Tile::line_elements;

  COHORT_DEVICE static void run(const Params& p) {
    Load load(blocks::thread_index());
    load.begin(p.view);
    load.issue(p.k, 0);
    load.commit(0);
    blocks::block_barrier();
    for (int i = blocks::thread_index(); i < Tile::rows * step; i += threads) {
      blocks::global_store(p.copy + i, blocks::shared_load<Bits>(Tile::offset(i / step, i % step)));
    }
  }
};

/// Each step of a view that ends within the tile's rows and within its last step.
template <class T, Major major, Loader loader>
void expect_steps(int rows, int last_depths, int gap) {
  using Kernel = CopyStep<T, major, loader>;
  using Bits = typename Kernel::Bits;
  constexpr int step = Kernel::step;
  const Operand<T, major> operand(1, rows, step + last_depths, gap, 3);
  const std::int64_t stride = operand.stack.stride;
  const typename Kernel::View view{operand.stack.data, major == Major::k ? stride : 1,
                                   major == Major::k ? 1 : stride, rows, step + last_depths};
  for (const int k : {0, step}) {
    const support::DeviceBuffer copy(sizeof(T) * Kernel::Tile::rows * step);
    ASSERT_TRUE(blocks::launch<Kernel>({view, k, copy.data<Bits>()}, 1, {}));
    const std::vector<Bits> found = copy.download<Bits>();
    // The rows past the view's last are never stored, so they may hold anything.
    for (int i = 0; i < rows * step; ++i) {
      const int depth = k + (i % step);
      const double value = depth < view.depths ? operand.at(0, i / step, depth) : 0;
      ASSERT_EQ(found[i], std::bit_cast<Bits>(element_of<T>(value)))
          << "row " << i / step << ", depth " << depth;
    }
  }
}

using Loaders = DeviceTest;

TEST_F(Loaders, VectorsFillTheTileAndZeroTheEndOfK) {
  expect_steps<f16, Major::k, Loader::vector>(53, 24, 8);
  expect_steps<bf16, Major::mn, Loader::vector>(56, 13, 8);
  expect_steps<Fp8, Major::k, Loader::vector>(53, 48, 16);
}

TEST_F(Loaders, ElementsTakeAnyStride) {
  expect_steps<f16, Major::k, Loader::element>(53, 13, 2);
  expect_steps<float, Major::mn, Loader::element>(53, 13, 1);
  expect_steps<Fp8, Major::mn, Loader::element>(53, 13, 2);
}

}  // namespace
}  // namespace cohort::test
