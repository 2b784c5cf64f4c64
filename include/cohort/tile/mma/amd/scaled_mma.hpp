#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/amd/byte_matrix.hpp"
#include "cohort/tile/load/amd/mx_scales.hpp"
#include "cohort/tile/load/amd/scales.hpp"
#include "cohort/tile/load/loader.hpp"
#include "cohort/tile/mma/amd/accumulators.hpp"

namespace cohort::detail {

/// Multiplies 8- and 4-bit operands, and applies their scales.
///
/// Under SlicedMma, which names its Problem, it relies on op/gemm/main_loop_rules.hpp: B has a
/// scale for many columns, MX scales can be loaded as words, and int8 sums fit 32 bits.
template <Config config, class LoaderA, class LoaderB, Scaling scaling, class Sliced = void>
class ScaledMma : public WaveAccumulators<config> {
  using Base = WaveAccumulators<config>;
  using A = typename LoaderA::Tile::Element;
  using B = typename LoaderB::Tile::Element;
  static constexpr Target target = config.target;
  using Atom = AtomAccumulators<target>;

  static constexpr bool is_sliced = !std::is_void_v<Sliced>;
  static constexpr bool is_block = scaling == Scaling::block;
  static constexpr bool sums_integers =
      std::is_same_v<A, std::int8_t> && !is_block && TraitsOf<Sliced>::has_scales;
  static constexpr bool holds_a = !is_sliced || holds_rows(config);
  static constexpr int products = Base::rows * Base::vector_count;

  /// A block-scaled product is added this many products later, so that nothing waits for it. gfx942
  /// adds a whole slice in the next memory phase, as clang would unpack FMAs that follow an MFMA.
  static constexpr bool defers = is_sliced && target == Target::gfx942;
  static constexpr int lag =
      defers ? products / step_slices<A, B>(config) : min(is_sliced ? 3 : 2, products);

  static constexpr int places = products % lag == 0 ? lag : products;

  static constexpr int shared_columns =
      min(atom_side * Base::vector_count / (TraitsOf<Sliced>::is_gated ? 2 : 1), 64);
  static constexpr int column_groups = atom_side * Base::vector_count / shared_columns;
  template <int atoms>
  using MxScales = std::conditional_t<is_sliced, MxWords<target, atoms>, MxBytes<target, atoms>>;
  static constexpr bool swaps_scales = is_block && is_sliced && target == Target::gfx950;
  using ScalesA = std::conditional_t<
      scaling == Scaling::mx, MxScales<Base::rows>,
      std::conditional_t<swaps_scales, SwappedRowScales<Base::rows>, RowScales<Base::rows>>>;
  using ScalesB = std::conditional_t<
      scaling == Scaling::mx, MxScales<Base::vector_count>,
      std::conditional_t<is_block && is_sliced, SharedScales<column_groups, shared_columns>,
                         ColumnScales<target, Base::vector_count>>>;

 public:
  using Base::Base;
  using LineA = Line<target, A>;
  using LineB = Line<target, B>;
  static constexpr int k_blocks = 1;

  template <class Scheduler>
  COHORT_DEVICE void begin(const Scheduler& work) {
    this->clear();
    if constexpr (is_block) {
      COHORT_UNROLL
      for (int n = products - lag; n < products; ++n) {
        pending_[n % places] = 0;
        pending_factors_[n % places] = 0;
      }
    }
    if constexpr (scaling != Scaling::after_sum) {
      step_ = work.step(0);
      last_step_ = work.step(work.steps() - 1);
      if (work.steps() != 0) begin_scales(work, step_);
      if constexpr (is_sliced) {
        a_scales_.keep_scalar();
        b_scales_.keep_scalar();
      }
      // TDM has its own counter, so there a wait for scales does not drain the operands' loads.
      constexpr bool shares_counter =
          target != Target::gfx1250 || (LoaderA::arrival == Arrival::registers && !is_sliced);
      if constexpr (shares_counter && config.loader != Loader::element) {
        a_scales_.await();
        b_scales_.await();
      }
    }
  }

  COHORT_DEVICE void prepare_step() {
    if constexpr (scaling != Scaling::after_sum) {
      b_scales_.take(step_);
      if constexpr (!is_block || !is_sliced || swaps_scales) a_scales_.take(step_);
      if constexpr (is_block && is_sliced) multiply_scales();
      step_ = min(step_ + 1, last_step_);
      a_scales_.fetch(step_);
      b_scales_.fetch(step_);
    }
  }

  COHORT_DEVICE void step(Loaded<LoaderA> a, Loaded<LoaderB> b) {
    constexpr int lead = Base::rows < 4 ? 2 : 1;
    LineA lines[Base::rows];
    COHORT_UNROLL
    for (int i = 0; i < Base::rows; ++i) lines[i] = read_a(a, i);
    read_ahead<Base::vector_count, lead>(
        [&](int j) { return read_b(b, j); },
        [&](int j, const LineB& column) { multiply_column(j, lines, column); });
  }

  COHORT_DEVICE void step(int a_offset, int b_offset) {
    static_assert(LoaderA::Tile::bytes != 0 && LoaderB::Tile::bytes != 0);
    step({nullptr, a_offset}, {nullptr, b_offset});
  }

  COHORT_DEVICE void finish_step() {}

  template <class Scheduler>
  COHORT_DEVICE void end(const Scheduler& work) {
    if constexpr (sums_integers) {
      COHORT_UNROLL
      for (int n = 0; n < products; ++n)
        sum(n) = __builtin_convertvector(bit_cast<Integers>(sum(n)), Atom);
    } else if constexpr (is_block) {
      COHORT_UNROLL
      for (int n = products - lag; n < products; ++n) settle(n);
      if constexpr (swaps_scales) {
        // Clang would keep each sum twice for the stores: as a vector, and as the FMAs' four
        // values.
        COHORT_UNROLL
        for (int n = 0; n < products; ++n) sum(n) = from_here(sum(n));
      }
    }
    if constexpr (scaling == Scaling::after_sum &&
                  TraitsOf<std::remove_cvref_t<decltype(work.problem())>>::has_scales) {
      if (work.steps() == 0 || !work.problem().is_scaled()) return;
      begin_scales(work, 0);
      a_scales_.take(0);
      b_scales_.take(0);
      COHORT_UNROLL
      for (int j = 0; j < Base::vector_count; ++j) {
        const Atom factors = b_scales_.of(j);
        COHORT_UNROLL
        for (int i = 0; i < Base::rows; ++i) this->acc[i][j] *= factors * a_scales_.of(i);
      }
    }
  }

  COHORT_DEVICE LineA read_a(Loaded<LoaderA> a, int i) const {
    return this->template chunks<LineA>(a.loader, a.offset, this->first_row, i, 0);
  }

  COHORT_DEVICE LineB read_b(Loaded<LoaderB> b, int j) const {
    return this->template chunks<LineB>(b.loader, b.offset, this->first_column, j, 0);
  }

  /// A step's atoms must come with those of the held operand counting fastest.
  COHORT_DEVICE void multiply(int i, int j, int /*k_block*/, const LineA& row,
                              const LineB& column) {
    Atom& acc = this->acc[i][j];
    if constexpr (scaling == Scaling::mx) {
      acc = multiply_scaled<target, A, B, ScalesA::selects>(row, column, a_scales_.of(i),
                                                            b_scales_.of(j), acc);
    } else if constexpr (is_block) {
      start_product(i, j, row, column, factors_[i][j * atom_side / shared_columns]);
    } else if constexpr (sums_integers) {
      acc = bit_cast<Atom>(multiply_int8<target>(row, column, bit_cast<Integers>(acc)));
    } else {
      acc = add_product(row, column, acc);
    }
  }

  /// Under ping-pong, the memory phase after a slice calls it for each of that slice's products.
  COHORT_DEVICE void finish_product([[maybe_unused]] int n) {
    if constexpr (is_block && defers) settle(n);
  }

 private:
  using Integers = AtomIntegers<target>;
  using Factors = std::conditional_t<is_sliced, float, Atom>;

  COHORT_DEVICE Atom& sum(int n) {
    return holds_a ? this->acc[n % Base::rows][n / Base::rows]
                   : this->acc[n / Base::vector_count][n % Base::vector_count];
  }

  /// Adds the step's n-th product, or that of the step before if it has not come yet.
  COHORT_DEVICE void settle(int n) {
    const Atom factors = pending_factors_[n % places];
    Atom total = sum(n);
    if constexpr (target == Target::gfx950) {
      // One at a time: gfx950 cannot issue a packed FMA beside a matrix instruction.
      COHORT_UNROLL
      for (int e = 0; e < Base::vector_width; ++e)
        total[e] = from_here(fmaf(pending_[n % places][e], factors[e], total[e]));
    } else {
      total += pending_[n % places] * factors;
    }
    sum(n) = total;
  }

  COHORT_DEVICE void multiply_scales() {
    COHORT_UNROLL
    for (int n = 0; n < Base::rows * column_groups; ++n) {
      const float factor = a_scales_.times(n / column_groups, b_scales_.of(n % column_groups));
      // Assembly cannot name gfx1250's high registers.
      factors_[n / column_groups][n % column_groups] =
          target == Target::gfx1250 ? factor : from_here(factor);
    }
  }

  COHORT_DEVICE void multiply_column(int j, const LineA (&rows)[Base::rows], const LineB& column) {
    if constexpr (is_block) {
      const Atom factors = b_scales_.of(j);
      COHORT_UNROLL
      for (int i = 0; i < Base::rows; ++i)
        start_product(i, j, rows[i], column, factors * a_scales_.of(i));
    } else {
      COHORT_UNROLL
      for (int i = 0; i < Base::rows; ++i) multiply(i, j, 0, rows[i], column);
    }
  }

  COHORT_DEVICE void start_product(int i, int j, const LineA& row, const LineB& column,
                                   const Factors& factors) {
    const int n = holds_a ? (j * Base::rows) + i : (i * Base::vector_count) + j;
    if constexpr (!defers) {
      settle((n + products - lag) % products);
      sched_barrier<true>();
    }
    pending_[n % places] = add_product(row, column, 0);
    pending_factors_[n % places] = factors;
    if constexpr (!defers) sched_barrier<true>();
  }

  template <class Scheduler>
  COHORT_DEVICE void begin_scales(const Scheduler& work, int step) {
    a_scales_.begin(work.problem().a_scales(), opaque(this->first_row), step);
    b_scales_.begin(work.problem().b_scales(), opaque(this->first_column), step);
  }

  /// Exact for int8: a sum of 128 products fits a float's mantissa.
  COHORT_DEVICE static Atom add_product(const LineA& a, const LineB& b, Atom acc) {
    if constexpr (std::is_same_v<A, std::int8_t>) {
      return acc + __builtin_convertvector(multiply_int8<target>(a, b, 0), Atom);
    } else {
      return multiply_fp8<target, A, B>(a, b, acc);
    }
  }

  ScalesA a_scales_;
  ScalesB b_scales_;
  float factors_[Base::rows][column_groups]{};
  Atom pending_[places]{};
  Factors pending_factors_[places]{};
  int step_ = 0;
  int last_step_ = 0;
};

}  // namespace cohort::detail
