#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/epilogue/direct_store.hpp"
#include "cohort/epilogue/gated_sums.hpp"

#if COHORT_NVIDIA
#include "cohort/epilogue/staged_store.hpp"
#include "cohort/pipeline/specialised.hpp"
#else
#include "cohort/pipeline/lockstep.hpp"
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
  FastDivisor slices;

  COHORT_DEVICE float* tile(int item, TileShape shape) const {
    return data + (static_cast<std::int64_t>(item) * shape.m * shape.n);
  }

  /// Adds the slices of `count` neighbouring sums, always in the same order.
  template <int count, int in_flight>
  COHORT_DEVICE Vector<float, count> total(int tile_index, TileShape shape, int place) const {
    using Run = Vector<float, count>;
    const float* first = tile(tile_index * slices.divisor(), shape) + place;
    Run sum{};
    COHORT_NO_UNROLL
    for (int slice = 0; slice < slices.divisor(); slice += in_flight) {
      Run parts[in_flight]{};
      COHORT_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        const std::int64_t offset = std::int64_t{slice + i} * (shape.m * shape.n);
        if (slice + i < slices.divisor()) {
          parts[i] = global_load(reinterpret_cast<const Run*>(first + offset));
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
  using Pipeline = Specialised<config, Problem>;
  static constexpr int staging_bytes = [] {
    if constexpr (always_partial) {
      return multiplying_threads(config) / 32 * StagedStore<MatrixOutput<float>>::wave_bytes;
    } else if constexpr (stores_itself) {
      return 0;
    } else {
      return multiplying_threads(config) / 32 * StagedStore<Output>::wave_bytes;
    }
  }();
#else
  using Pipeline = Lockstep<config, Problem>;
  static constexpr int staging_bytes = 0;
#endif

  static constexpr Target target = config.target;
  static constexpr bool awaits_earlier_kernels = true;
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
    using Items = WorkItems<config, Problem>;
    const auto items = [&] {
      return Items(params.problem, RareParameter<int>(params.most_items),
                   RareParameter<FastDivisor>(params.partials.slices));
    };
    const auto destination = [](const Items& at) {
      return Destination{at.problem().output(), at.place()};
    };
    const auto store_sums = [&](const Destination& to, auto& sums, int wave) {
      store(reread(params), to, sums, wave);
    };
#if COHORT_NVIDIA
    Pipeline::prepare(params.problem);
    await_earlier_kernels();
    Pipeline::run(params.problem, items(), destination, store_sums);
#else
    Pipeline::run(items(), destination, store_sums);
#endif
  }

 private:
  template <class Sums>
  COHORT_DEVICE static void store(const Params& params, const Destination& to, Sums& sums,
                                  int wave) {
    if constexpr (requires { to.output.redo_nans(sums); }) to.output.redo_nans(sums);
    if constexpr (is_gated) {
      store_tile(to.output, GatedSums<Sums, typename Output::Element>(sums), wave);
    } else if constexpr (requires { to.output.partial_slice(0, 1); }) {
      if (params.partials.data == nullptr) return store_tile(to.output, sums, wave);
      const FastDivisor& slices = params.partials.slices;
      store_vectors(to.output.partial_slice(slices.split(to.item).remainder, slices.divisor()),
                    sums);
    } else if (always_partial || params.partials.data != nullptr) {
      float* tile = params.partials.tile(to.item, {config.tile_m, config.tile_n});
      const MatrixOutput<float> partial{tile,           config.tile_n, 1,
                                        to.output.rows, config.tile_n, true};
      if constexpr (COHORT_NVIDIA && always_partial) {
        store_tile(partial, sums, wave);
      } else {
        store_vectors(partial, sums);
      }
    } else if constexpr (!always_partial) {
      store_tile(to.output, sums, wave);
    }
  }

  template <class To, class Sums>
  COHORT_DEVICE static void store_tile(const To& output, const Sums& sums,
                                       [[maybe_unused]] int wave) {
    if constexpr (stores_itself) {
      output.store(sums);
    } else {
#if COHORT_NVIDIA
      using Staging = StagedStore<To>;
      Staging::store(output, sums, Pipeline::shared_bytes + (wave * Staging::wave_bytes));
#else
      store_directly(output, sums);
#endif
    }
  }
};

}  // namespace cohort::detail
