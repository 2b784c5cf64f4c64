#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/tile/view/stack.hpp"

namespace cohort::detail {

/// Turns a Problem whose operands are MatrixStacks into one with views. Without `is_aligned`, those
/// are for Loader::element.
template <class Problem, bool is_aligned>
class StackProblem {
  template <class Stack>
  using ViewOf = DmaView<typename Stack::Element, is_aligned ? Stack::major : Major::any>;

 public:
  struct Params {
    TensorMap maps[2];
    /// With no stride left at 0.
    typename Problem::A a;
    typename Problem::B b;
    typename Problem::Params own;
  };
  using A = ViewOf<typename Problem::A>;
  using B = ViewOf<typename Problem::B>;
  using Output = typename Problem::Output;

  static std::int64_t tiles(const Params& params, TileShape shape) {
    return Problem::tiles(params.own, shape);
  }

  COHORT_DEVICE StackProblem(const Params& params, TileShape shape)
      : params_(&params), own_(params.own, shape) {}

  COHORT_DEVICE bool find(int tile) {
    params_ = &reread(*params_);
    return own_.find(tile);
  }

  COHORT_DEVICE int depth() const { return static_cast<int>(params_->a.depth); }
  COHORT_DEVICE A a() const { return view(params_->a, own_.a(), 0); }
  COHORT_DEVICE B b() const { return view(params_->b, own_.b(), 1); }
  COHORT_DEVICE Output output() const { return own_.output(); }

 private:
  template <class Stack>
  COHORT_DEVICE ViewOf<Stack> view(const Stack& stack, StackTile tile, int side) const {
    constexpr bool along_k = Stack::major == Major::k;
    const std::int64_t row_stride = along_k ? stack.stride : 1;
    return {{stack.data + (tile.matrix * stack.matrix_stride) + (tile.row * row_stride), row_stride,
             along_k ? 1 : stack.stride, static_cast<int>(stack.rows) - tile.row, depth()},
            params_->maps + side,
            tile.row,
            tile.matrix,
            false};
  }

  const Params* params_;
  Problem own_;
};

}  // namespace cohort::detail
