// The parts that go with GemmProblem.
#pragma once

#include "cohort/epilogue/gating.hpp"
#include "cohort/epilogue/partial_store.hpp"
#include "cohort/epilogue/quantized_store.hpp"
#include "cohort/kernel/tiled.hpp"

namespace cohort::detail {

template <class Output>
struct GatedStore {
  using Type = DefaultStore<Output>;
};

template <class T, class Code, class Scale>
struct GatedStore<QuantizedOutput<T, Code, Scale>> {
  using Type = QuantizedStore<QuantizedOutput<T, Code, Scale>>;
};

template <Config config, class Problem, bool is_gated = ViewTraits<typename Problem::B>::is_paired>
struct GemmEpilogue {
  using Type = EpilogueChain<Problem, NoTransform, SplitKStore<typename Problem::Output>>;
};

template <Config config, class Problem>
struct GemmEpilogue<config, Problem, true> {
  static_assert(config.waves_n == 1 && config.tile_n == 2 * pair_rows,
                "a gated GEMM needs a tile of 256 columns that is not split among waves");
  using Type = EpilogueChain<Problem, Gate, typename GatedStore<typename Problem::Output>::Type>;
};

struct GemmParts : DefaultParts {
  template <Config config, class Problem>
  using Epilogue = typename GemmEpilogue<config, Problem>::Type;
};

/// With the Pipeline of `Own`, which the caller gave.
template <class Own>
struct GemmPartsWith : GemmParts {
  template <Config config, class Problem>
  using Pipeline = typename Own::template Pipeline<config, Problem>;
};

}  // namespace cohort::detail
