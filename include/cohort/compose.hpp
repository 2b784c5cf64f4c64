// A kernel of your own. You write a Problem, which turns tile numbers into views; cohort supplies
// the scheduler, the pipeline and the epilogue, or takes yours as Parts. See docs/composing.md for
// Problems, and docs/blocks.md for parts.
#pragma once

#include "cohort/op/compose/run_tiles.hpp"

namespace cohort {

/// Enqueues a persistent kernel over the Problem's tiles, in a configuration for the current
/// device. It takes a fast loader if its MatrixStacks are aligned, or its `is_aligned` says so.
template <class Problem, class Parts = detail::DefaultParts, class Params>
Status run_tiles(const Params& params, Stream stream = {}) {
  static_assert(detail::is_any_problem<Problem, Params>());
  return detail::TileRun<Problem>(params, stream).template automatic<Parts>();
}

/// With Loader::element, which takes any view, or with a fast one, which trusts that views of your
/// own are aligned.
template <class Problem, Loader loader, class Parts = detail::DefaultParts, class Params>
Status run_tiles(const Params& params, Stream stream = {}) {
  static_assert(detail::is_any_problem<Problem, Params>() &&
                detail::is_loadable<Problem, loader>());
  return detail::TileRun<Problem>(params, stream).template with_loader<loader, Parts>();
}

/// With a pinned configuration.
template <Config config, class Problem, class Parts = detail::DefaultParts, class Params>
Status run_tiles(const Params& params, Stream stream = {}) {
  static_assert(detail::is_buildable<config>() && detail::is_any_problem<Problem, Params>() &&
                detail::is_loadable<Problem, config.loader>());
  return detail::TileRun<Problem>(params, stream).template pinned<config, Parts>();
}

}  // namespace cohort
