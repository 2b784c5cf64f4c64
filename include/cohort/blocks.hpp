// What cohort's kernels are made of, for kernels and parts of your own. Each name here works on
// every target. docs/blocks.md describes them.
#pragma once

#include "cohort/arch/wave_reduce.hpp"
#include "cohort/compose.hpp"
#include "cohort/epilogue/direct_store.hpp"
#include "cohort/epilogue/quantizer.hpp"
#include "cohort/runtime/launch.hpp"
#include "cohort/tile/mma/reduce.hpp"
#include "cohort/tile/view/expert.hpp"

namespace cohort::blocks {

// The parts of the tiled kernel, and the concepts that yours must meet.
using detail::DefaultParts;
using detail::DefaultPipeline;
using detail::EpilogueChain;
using detail::Partials;
using detail::PersistentScheduler;
using detail::Schedule;
using detail::TileEpilogue;
using detail::TilePipeline;
using detail::TileScheduler;

// Views, beside MatrixView, MatrixStack and MatrixOutput.
using detail::GatheredView;
using detail::PreshuffledView;

// Loaders and the matrix multiply, for a main loop.
using detail::RegisterStage;
using detail::SharedTile;
using detail::ThreadLoader;
using detail::tile_barrier;

// Transforms, reductions and stores, for an epilogue.
using detail::column_band_rows;
using detail::DefaultStore;
using detail::DirectStore;
using detail::NoTransform;
using detail::reduce_columns;
using detail::reduce_rows;
using detail::row_band_columns;
using detail::StorePlace;

// Quantization.
using detail::GroupScale;
using detail::Quantizer;

// A kernel of any other shape: its launch, its threads, and their memory.
using detail::block_barrier;
using detail::block_count;
using detail::block_index;
using detail::global_load;
using detail::global_store;
using detail::lane_index;
using detail::launch;
using detail::load_words;
using detail::narrow;
using detail::Packed;
using detail::shared_load;
using detail::shared_store;
using detail::shuffle;
using detail::store_words;
using detail::subgroup_max;
using detail::thread_index;
using detail::wave_lanes;
using detail::wave_sum;
using detail::widen;

/// The library's own is a shuffle on sm_90, and would hang in a branch that only some lanes take.
COHORT_DEVICE int wave_index() {
  return detail::has_scalar_registers ? detail::wave_index() : thread_index() / wave_lanes();
}

}  // namespace cohort::blocks
