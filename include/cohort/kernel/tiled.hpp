#pragma once

#include "cohort/epilogue/chain.hpp"
#include "cohort/kernel/concepts.hpp"
#include "cohort/pipeline/scheduler/persistent.hpp"
#include "cohort/pipeline/vendor.hpp"

namespace cohort::detail {

/// The parts of a kernel beside its Problem. Derive from this, and redeclare those that differ.
struct DefaultParts {
  template <Config config, class Problem>
  using Scheduler = PersistentScheduler<config, Problem>;
  template <Config config, class Problem>
  using Pipeline = DefaultPipeline<config, Problem>;
  template <Config config, class Problem>
  using Epilogue = EpilogueChain<Problem>;
};

/// The kernel of every GEMM and implicit GEMM. The Scheduler gives a block its tiles, the Problem
/// turns each into views, the Pipeline loads and multiplies them, and the Epilogue stores the
/// accumulators.
template <Config config, class Problem, class Parts>
struct TiledKernel {
  using Scheduler = typename Parts::template Scheduler<config, Problem>;
  using Pipeline = typename Parts::template Pipeline<config, Problem>;
  using Epilogue = typename Parts::template Epilogue<config, Problem>;
  static_assert(are_parts<Problem, Scheduler, Pipeline, Epilogue>());

  struct Params {
    typename Problem::Params problem;
    Partials partials;
    Schedule schedule;
  };

  static constexpr Target target = config.target;
  static constexpr bool has_own_dependency_wait = true;
  static constexpr int threads = Pipeline::threads;
  static constexpr int blocks_per_unit = config.blocks_per_unit;
  static constexpr int epilogue_offset = round_up(Pipeline::shared_bytes, chunk_bytes);
  static constexpr int shared_bytes =
      epilogue_offset + (mma_threads(config) / wave_size(target) * Epilogue::wave_bytes);
  static_assert(SharedMemory<shared_bytes * blocks_per_unit, shared_capacity(target)>::fits);

  COHORT_DEVICE static void run(const Params& params) {
    if constexpr (requires { Pipeline::prepare(params.problem); })
      Pipeline::prepare(params.problem);
    grid_dependency_wait();
    Pipeline::run(params.problem, Scheduler(params.problem, params.schedule),
                  Epilogue(params.partials, epilogue_offset));
  }
};

}  // namespace cohort::detail
