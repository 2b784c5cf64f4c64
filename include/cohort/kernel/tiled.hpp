#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/epilogue/direct_store.hpp"
#include "cohort/epilogue/gating.hpp"

#if COHORT_NVIDIA
#include "cohort/epilogue/nvidia/staged_store.hpp"
#include "cohort/pipeline/nvidia/warp_specialized.hpp"
#else
#include "cohort/pipeline/amd/lockstep.hpp"
#endif

namespace cohort::detail {

/// The Output of a Problem whose sums always stay partial: it has a reduction of its own.
struct Extents {
  int rows;
  int columns;
};

/// Where the fp32 sums of split tiles wait: one whole row-major tile for each item, unless the
/// Output has a `partial_slice` for them.
struct Partials {
  float* data;
  FastDivisor split_k;

  COHORT_DEVICE float* tile(int item, TileShape shape) const {
    return data + (static_cast<std::int64_t>(item) * shape.m * shape.n);
  }

  /// Adds the slices of `count` neighbouring sums, always in the same order.
  template <int count, int in_flight>
  COHORT_DEVICE Vector<float, count> total(int tile_index, TileShape shape, int place) const {
    using Values = Vector<float, count>;
    const float* first = tile(tile_index * split_k.divisor(), shape) + place;
    Values sum{};
    COHORT_NO_UNROLL
    for (int slice = 0; slice < split_k.divisor(); slice += in_flight) {
      Values parts[in_flight]{};
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        const std::int64_t offset = std::int64_t{slice + i} * (shape.m * shape.n);
        if (slice + i < split_k.divisor()) {
          parts[i] = global_load(reinterpret_cast<const Values*>(first + offset));
        }
      }
      COHORT_UNROLL
      for (int i = 0; i < in_flight * count; ++i) sum[i % count] += parts[i / count][i % count];
    }
    return sum;
  }
};

/// The kernel of every GEMM and implicit GEMM: a problem, a pipeline and a store.
template <Config config, class Problem>
struct TiledKernel {
  struct Params {
    typename Problem::Params problem;
    Partials partials;
    int most_items;
  };

  using Output = typename Problem::Output;
  static constexpr bool always_partial = std::is_same_v<Output, Extents>;
  static constexpr bool is_gated = IsPaired<typename Problem::B>;
  static constexpr bool stores_itself = requires { requires Output::stores_itself; };
  static_assert(!is_gated || (config.waves_n == 1 && config.tile_n == 2 * pair_rows),
                "a gated GEMM needs a tile of 256 columns that is not split among waves");

#if COHORT_NVIDIA
  using Pipeline = WarpSpecializedPipeline<config, Problem>;
  static constexpr int staging_bytes = [] {
    if constexpr (always_partial) {
      return mma_threads(config) / 32 * StagedStore<MatrixOutput<float>>::wave_bytes;
    } else if constexpr (stores_itself) {
      return 0;
    } else {
      return mma_threads(config) / 32 * StagedStore<Output>::wave_bytes;
    }
  }();
#else
  using Pipeline = LockstepPipeline<config, Problem>;
  static constexpr int staging_bytes = 0;
#endif

  static constexpr Target target = config.target;
  static constexpr bool has_own_dependency_wait = true;
  static constexpr int threads = Pipeline::threads;
  static constexpr int blocks_per_unit = config.blocks_per_unit;
  static constexpr int shared_bytes = Pipeline::shared_bytes + staging_bytes;
  static_assert(shared_bytes * blocks_per_unit <= shared_capacity(target),
                "this configuration needs more shared memory than the target has");

  struct Destination {
    Output output;
    int item;
  };

  COHORT_DEVICE static void run(const Params& params) {
    using Scheduler = PersistentScheduler<config, Problem>;
    const auto work = [&] {
      return Scheduler(params.problem, RareParameter<int>(params.most_items),
                       RareParameter<FastDivisor>(params.partials.split_k));
    };
    const auto destination = [](const Scheduler& at) {
      return Destination{at.problem().output(), at.place()};
    };
    const auto store_acc = [&](const Destination& to, auto& acc, int wave) {
      store(reread(params), to, acc, wave);
    };
#if COHORT_NVIDIA
    Pipeline::prepare(params.problem);
    grid_dependency_wait();
    Pipeline::run(params.problem, work(), destination, store_acc);
#else
    Pipeline::run(work(), destination, store_acc);
#endif
  }

 private:
  template <class Accumulators>
  COHORT_DEVICE static void store(const Params& params, const Destination& to, Accumulators& acc,
                                  int wave) {
    if constexpr (requires { to.output.redo_nans(acc); }) to.output.redo_nans(acc);
    if constexpr (is_gated) {
      store_tile(to.output, GatedAccumulators<Accumulators, typename Output::Element>(acc), wave);
    } else if constexpr (requires { to.output.partial_slice(0, 1); }) {
      if (params.partials.data == nullptr) return store_tile(to.output, acc, wave);
      const FastDivisor& split_k = params.partials.split_k;
      store_vectors(to.output.partial_slice(split_k.split(to.item).remainder, split_k.divisor()),
                    acc);
    } else if (always_partial || params.partials.data != nullptr) {
      float* tile = params.partials.tile(to.item, {config.tile_m, config.tile_n});
      const MatrixOutput<float> partial{tile,           config.tile_n, 1,
                                        to.output.rows, config.tile_n, true};
      if constexpr (COHORT_NVIDIA && always_partial) {
        store_tile(partial, acc, wave);
      } else {
        store_vectors(partial, acc);
      }
    } else if constexpr (!always_partial) {
      store_tile(to.output, acc, wave);
    }
  }

  template <class To, class Accumulators>
  COHORT_DEVICE static void store_tile(const To& output, const Accumulators& acc,
                                       [[maybe_unused]] int wave) {
    if constexpr (stores_itself) {
      output.store(acc);
    } else {
#if COHORT_NVIDIA
      using Staging = StagedStore<To>;
      Staging::store(output, acc, Pipeline::shared_bytes + (wave * Staging::wave_bytes));
#else
      store_directly(output, acc);
#endif
    }
  }
};

}  // namespace cohort::detail
