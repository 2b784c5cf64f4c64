// The functors, views and Problems that templates_test.py misuses.
#pragma once

#include <vector>

#include "cohort/blocks.hpp"
#include "cohort/cohort.hpp"

namespace cohort::test {

struct Foreign {
  std::uint16_t bits;
};

struct Mutating {
  COHORT_DEVICE float operator()(float sum, GemmPosition /*at*/) { return total += sum; }
  float total;
};

struct ReturnsNothing {
  COHORT_DEVICE void operator()(float& sum, GemmPosition /*at*/) const { sum = 0; }
};

struct Owning : PassThrough {
  std::vector<float> bias;
};

struct Bulky : PassThrough {
  float table[16384];
};

struct ChecksWithBool : PassThrough {
  [[nodiscard]] static bool check() { return true; }
};

inline float function(float sum, GemmPosition /*at*/) { return sum; }

using View = MatrixView<f16, Major::k>;
using Result = MatrixOutput<float>;

template <class ViewA = View, class ViewB = ViewA, class Out = Result, class Arguments = int>
struct Sound {
  using Params = Arguments;
  using A = ViewA;
  using B = ViewB;
  using Output = Out;

  static std::int64_t tiles(const Params& /*params*/, TileShape /*shape*/) { return 1; }
  COHORT_DEVICE Sound(const Params& /*params*/, TileShape /*shape*/) {}
  COHORT_DEVICE bool find(int /*tile*/) { return true; }
  COHORT_DEVICE int depth() const { return 0; }
  COHORT_DEVICE A a() const;
  COHORT_DEVICE B b() const;
  COHORT_DEVICE Output output() const;
};

// Each hides one member of a sound type.
#define WITHOUT(member)            \
  template <class Base>            \
  struct Without_##member : Base { \
    using Base::Base;              \
    enum class member {};          \
  };
WITHOUT(tiles)
WITHOUT(find)
WITHOUT(depth)
WITHOUT(b)
WITHOUT(Output)
WITHOUT(Element)
WITHOUT(major)
WITHOUT(origin)
WITHOUT(row)
WITHOUT(locate)
WITHOUT(rows_adjacent)
WITHOUT(vectors)
WITHOUT(at)
WITHOUT(apply)
WITHOUT(is_plain)

struct WithoutConstructor : Sound<> {
  WithoutConstructor();
};

struct HoldsReference : View {
  const int& limit;
};

struct HoldsDistance : View {
  int distance;
};

struct ForeignScheduler : blocks::DefaultParts {
  template <Config, class>
  using Scheduler = Foreign;
};

struct ForeignPipeline : blocks::DefaultParts {
  template <Config, class>
  using Pipeline = Foreign;
};

struct ForeignEpilogue : blocks::DefaultParts {
  template <Config, class>
  using Epilogue = Foreign;
};

}  // namespace cohort::test
