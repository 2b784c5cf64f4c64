// A kernel of your own from cohort's blocks. You write a Problem, which turns tile numbers into
// views; cohort supplies the loaders, the pipeline, the matrix instructions and the store.
// docs/architecture.md describes both concepts.
#pragma once

#include <cstdint>

#include "cohort/op/launch_tiled.hpp"
#include "cohort/tile/view.hpp"

namespace cohort {

/// Enqueues a persistent kernel over the tiles numbered below `tiles`.
template <Config config, class Problem>
Status run_tiles(const typename Problem::Params& params, std::int64_t tiles, Stream stream = {}) {
  Device device{};
  COHORT_DETAIL_TRY(detail::check_extent(tiles, "tiles"));
  COHORT_DETAIL_TRY(current_device(device));
  COHORT_DETAIL_TRY(detail::check_target(config, device));
  if constexpr (detail::is_enabled(config.target)) {
    return detail::launch_products<config, Problem>(params, {tiles}, nullptr, device, stream);
  } else {
    return {};
  }
}

}  // namespace cohort
