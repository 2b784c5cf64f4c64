// Activations for epilogue functors. Each keeps NaN.
#pragma once

#include <cmath>

#include "cohort/arch/target.hpp"

namespace cohort {

struct Identity {
  COHORT_DEVICE float operator()(float x) const { return x; }
};

struct Relu {
  COHORT_DEVICE float operator()(float x) const { return x < 0 ? 0.0F : x; }
};

/// The exact form, with the error function.
struct Gelu {
  COHORT_DEVICE float operator()(float x) const { return 0.5F * x * (1 + erff(x * 0.70710678F)); }
};

struct Silu {
  COHORT_DEVICE float operator()(float x) const { return x / (1 + expf(-x)); }
};

}  // namespace cohort
