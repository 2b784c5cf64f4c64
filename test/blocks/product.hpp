// The plainest Problem, a batched GEMM, to hold the block under test.
#pragma once

#include <gtest/gtest.h>

#include "test/blocks/operand.hpp"

namespace cohort::test {

template <class T, Major a_major = Major::k, Major b_major = Major::k, class Out = float>
class Product {
 public:
  using A = MatrixStack<T, a_major>;
  using B = MatrixStack<T, b_major>;
  struct Params {
    A a;
    B b;
    Out* e;
    int e_stride;
    float* side;  ///< For a transform's own results.
  };
  struct Output : MatrixOutput<Out> {
    TileOrder::Corner corner;
    float* side;
  };

  static A a_stack(const Params& p) { return p.a; }
  static B b_stack(const Params& p) { return p.b; }
  static std::int64_t tiles(const Params& p, TileShape shape) {
    return p.a.matrices * order(p, shape).count();
  }

  COHORT_DEVICE Product(const Params& p, TileShape shape) : p_(p), shape_(shape) {}

  COHORT_DEVICE bool find(int tile) {
    const int each = static_cast<int>(order(p_, shape_).count());
    matrix_ = tile / each;
    at_ = order(p_, shape_).corner(tile % each);
    return true;
  }

  COHORT_DEVICE StackTile a() const { return {matrix_, at_.row}; }
  COHORT_DEVICE StackTile b() const { return {matrix_, at_.column}; }
  COHORT_DEVICE Output output() const {
    Out* corner = p_.e + (((matrix_ * p_.a.rows) + at_.row) * p_.e_stride) + at_.column;
    return {row_major_output(corner, p_.e_stride, static_cast<int>(p_.a.rows) - at_.row,
                             static_cast<int>(p_.b.rows) - at_.column),
            at_, p_.side};
  }

 private:
  COHORT_HOST_DEVICE static TileOrder order(const Params& p, TileShape shape) {
    return {static_cast<int>(p.a.rows), static_cast<int>(p.b.rows), shape};
  }

  const Params& p_;
  TileShape shape_;
  TileOrder::Corner at_{};
  int matrix_ = 0;
};

struct Sizes {
  int matrices;
  int m;
  int n;
  int k;
  int gap = 16;  ///< After each line of A, B and E.
};

template <class T, Major a_major = Major::k, Major b_major = Major::k, class Out = float>
struct ProductTrial {
  using Problem = Product<T, a_major, b_major, Out>;

  explicit ProductTrial(Sizes sizes)
      : s(sizes),
        a(s.matrices, s.m, s.k, s.gap, 1),
        b(s.matrices, s.n, s.k, s.gap, 2),
        e(sizeof(Out) * s.matrices * s.m * (s.n + s.gap)),
        params{a.stack, b.stack, e.data<Out>(), s.n + s.gap, nullptr} {}

  [[nodiscard]] double sum(int matrix, int row, int column) const {
    double total = 0;
    for (int k = 0; k < s.k; ++k) total += a.at(matrix, row, k) * b.at(matrix, column, k);
    return total;
  }

  /// Of E, its gaps and its guards. `expected` takes the matrix, the row and the column.
  template <class Expected>
  [[nodiscard]] testing::AssertionResult holds(const Status& status, Expected expected) const {
    if (!status) return testing::AssertionFailure() << status.message();
    constexpr auto type = support::element_type_of<Out>;
    const std::vector<double> found = support::decode(type, e.download());
    for (int i = 0; i < std::ssize(found); ++i) {
      const int line = i / params.e_stride;
      const int column = i % params.e_stride;
      const bool is_right =
          column < s.n ? found[i] == round_to(type, expected(line / s.m, line % s.m, column))
                       : std::isnan(found[i]);
      if (!is_right) {
        return testing::AssertionFailure()
               << found[i] << " at line " << line << ", column " << column << " with K = " << s.k;
      }
    }
    return testing::AssertionResult(e.guards_intact()) << "a guard was written";
  }

  [[nodiscard]] testing::AssertionResult is_right(const Status& status) const {
    return holds(status, [&](int matrix, int row, int column) { return sum(matrix, row, column); });
  }

  Sizes s;
  Operand<T, a_major> a;
  Operand<T, b_major> b;
  support::DeviceBuffer e;
  typename Problem::Params params;
};

/// The smallest tile that every target and loader takes.
template <Loader loader, int stages = 2>
inline constexpr Config small_config{this_target,
                                     64,
                                     64,
                                     this_target == Target::sm_90 ? 1 : 2,
                                     this_target == Target::sm_90 ? 1 : 2,
                                     stages,
                                     loader};

}  // namespace cohort::test
