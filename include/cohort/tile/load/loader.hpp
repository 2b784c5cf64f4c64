// What all loaders have. A loader moves one view into one shared tile:
//   Tile, arrival
//   Loader(thread)     for each of the `threads` that load
//   begin(view)        once for each tile
//   issue(k, offset)   starts on the step at depth k, for the shared tile at `offset`
//   commit(offset)     if the data passes through registers, writes it to the shared tile
#pragma once

#include <cstdint>

namespace cohort::detail {

/// How a pipeline learns that a step's data is in shared memory.
enum class Arrival : std::uint8_t {
  registers,  ///< `commit` puts it there.
  copies,     ///< Each wave counts the asynchronous copies that it started.
  bytes,      ///< TMA counts bytes on the barrier that `issue` also takes.
};

}  // namespace cohort::detail
