// The kernels that prepare weights. A thread moves one chunk at a time.
#pragma once

#include <cstdint>

#include "cohort/arch/device.hpp"
#include "cohort/core/byte_formats.hpp"
#include "cohort/core/shuffle_map.hpp"
#include "cohort/runtime/device.hpp"
#include "cohort/tile/packed.hpp"

namespace cohort::detail {

struct ChunkKernel {
  static constexpr int threads = 256;
  static constexpr int shared_bytes = 0;

  static int blocks(std::int64_t items, const Device& device) {
    constexpr std::int64_t most_per_unit = 32;
    return static_cast<int>(
        min(ceil_div<std::int64_t>(items, threads), device.compute_units * most_per_unit));
  }

  COHORT_DEVICE static std::int64_t first_item() {
    return (std::int64_t{block_index()} * threads) + thread_index();
  }

  COHORT_DEVICE static std::int64_t item_step() { return std::int64_t{block_count()} * threads; }

  /// Takes 1 to 16 bytes at any address. The rest are zero.
  COHORT_DEVICE static Chunk load(const std::uint8_t* address, int bytes) {
    if (bytes == chunk_bytes && is_aligned(address, chunk_bytes)) return load_words<4>(address);
    return load_units<4>(address, bytes);
  }

  COHORT_DEVICE static void store(std::uint8_t* address, const Chunk& chunk, int bytes) {
    if (bytes == chunk_bytes && is_aligned(address, chunk_bytes)) {
      store_words(address, chunk);
    } else {
      store_units(address, chunk, bytes);
    }
  }
};

struct ShuffleKernel : ChunkKernel {
  struct Params {
    const std::uint8_t* weights;
    std::uint8_t* shuffled;
    ShuffleMap map;
  };

  COHORT_DEVICE static void run(const Params& params) {
    COHORT_NO_UNROLL
    for (std::int64_t chunk = first_item(); chunk < params.map.chunks(); chunk += item_step()) {
      const auto [offset, bytes] = params.map.source(chunk);
      store(params.shuffled + (chunk * chunk_bytes),
            bytes == 0 ? Chunk{} : load(params.weights + offset, bytes), chunk_bytes);
    }
  }
};

template <class Ocp, class Scale>
struct FnuzKernel : ChunkKernel {
  struct Params {
    const Ocp* codes;
    void* fnuz_codes;
    std::int64_t code_count;
    const Scale* scales;
    Scale* fnuz_scales;
    std::int64_t scale_count;
  };

  COHORT_DEVICE static void run(const Params& params) {
    COHORT_NO_UNROLL
    for (std::int64_t first = first_item() * chunk_bytes; first < params.code_count;
         first += item_step() * chunk_bytes) {
      const auto bytes =
          static_cast<int>(min<std::int64_t>(params.code_count - first, chunk_bytes));
      const Chunk ocp = load(reinterpret_cast<const std::uint8_t*>(params.codes) + first, bytes);
      Chunk fnuz{};
      COHORT_UNROLL
      for (int i = 0; i < chunk_bytes / 4; ++i) {
        fnuz[i] = halve_as_fnuz<CodeFormatOf<Ocp>::value>(ocp[i]);
      }
      store(static_cast<std::uint8_t*>(params.fnuz_codes) + first, fnuz, bytes);
    }
    COHORT_NO_UNROLL
    for (std::int64_t i = first_item(); i < params.scale_count; i += item_step()) {
      global_store(params.fnuz_scales + i, doubled(global_load(params.scales + i)));
    }
  }
};

}  // namespace cohort::detail
