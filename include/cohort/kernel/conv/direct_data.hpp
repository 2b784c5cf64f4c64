#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/position.hpp"
#include "cohort/epilogue/functor.hpp"
#include "cohort/tile/load/plane_patch.hpp"

namespace cohort::detail {

/// Strides are in elements, and negative where the filter is mirrored.
struct DirectFilter {
  const void* data;
  std::int64_t channel_stride;
  int row_stride;
  int column_stride;
};

template <class Epilogue>
struct DirectDataParams {
  DirectConv conv;
  DirectFilter filter;
  /// A block's planes are whole and adjacent. Short rows then leave through shared memory, as the
  /// L2 is slow to take parts of sectors.
  bool stages_results;
  Epilogue epilogue;
};

/// Forward and backward-data of a DirectConv. A block takes one image.
template <class T, SquareFilter filter, class Epilogue>
struct DirectData {
  using Params = DirectDataParams<Epilogue>;

  static constexpr int threads = direct_threads;
  /// A functor gets the registers that gradients would.
  static constexpr int blocks_per_unit =
      filter.blocks_per_unit(!std::is_same_v<Epilogue, PassThrough>);
  static constexpr int shared_bytes = 4 * filter.band() * threads;

  COHORT_DEVICE static void run(const Params& params) {
    const DirectJob job(params.conv);
    if (job.rows != 0) convolve(reread(params), job);
    if (!params.stages_results) return;
    block_barrier();
    copy_results(reread(params).conv, job);
  }

 private:
  COHORT_DEVICE static void convolve(const Params& params, const DirectJob& job) {
    const DirectConv& conv = params.conv;
    const int channel = job.first_channel + job.slot;
    const T* own =
        static_cast<const T*>(params.filter.data) + (channel * params.filter.channel_stride);
    T narrow_weights[filter.taps()];
    COHORT_UNROLL
    for (int t = 0; t < filter.taps(); ++t) {
      narrow_weights[t] = global_load(own + ((t / filter.size * params.filter.row_stride) +
                                             (t % filter.size * params.filter.column_stride)));
    }
    PlanePatch<T, filter> patch(conv, job);
    patch.load(Buffer(conv.source.start(job.image_set, job.first_channel)), conv.source.row_stride);
    float weights[filter.taps()];
    COHORT_UNROLL
    for (int t = 0; t < filter.taps(); ++t) weights[t] = widen(narrow_weights[t]);

    const int offset = job.result_offset(conv);
    std::byte* first = conv.result.start(job.image_set, job.first_channel) + offset;
    std::uint32_t pairs[filter.band()]{};
    COHORT_UNROLL
    for (int y = 0; y < filter.band(); ++y) {
      if (y > 0 && y >= job.rows) break;
      float sums[2]{};
      COHORT_UNROLL
      for (int n = 0; n < 2 * filter.taps(); ++n) {
        // Clang would pair the FMAs, in a form that gfx950 is reported to get wrong.
        sums[n % 2] = in_each_lane(sums[n % 2] + (weights[n / 2] * patch.at(y, n % 2, n / 2)));
      }
      const auto finished = [&](int x) {
        const std::int64_t bytes = (first - conv.result.start(0, 0)) + (y * conv.result.row_stride);
        return params.epilogue(
            sums[x], ConvPosition{job.image_set, channel, 0, job.top + y, (2 * job.word) + x,
                                  (bytes / int{sizeof(T)}) + x});
      };
      pairs[y] = bit_cast<std::uint32_t>(narrow_pair<T>(finished(0), finished(1)));
    }
    const auto store_each = [&](const auto& store) {
      int at = 0;
      COHORT_UNROLL
      for (int y = 0; y < filter.band(); ++y, at = opaque(at + conv.result.row_stride)) {
        if (y < opaque(job.rows)) store(at, pairs[y]);
      }
    };
    if (params.stages_results) {
      store_each([&](int at, std::uint32_t pair) { shared_store(offset + at, pair); });
    } else {
      first = in_registers(first);
      store_each([&](int at, std::uint32_t pair) {
        global_store(reinterpret_cast<std::uint32_t*>(first + at), pair);
      });
    }
  }

  COHORT_DEVICE static void copy_results(const DirectConv& conv, const DirectJob& job) {
    const int bytes = min(conv.block_channels, conv.channels - job.first_channel) *
                      conv.result.rows * conv.result.row_stride;
    std::byte* first = conv.result.start(job.image_set, job.first_channel);
    const auto copy = [&]<class Piece>() {
      COHORT_NO_UNROLL
      for (int at = thread_index() * int{sizeof(Piece)}; at < bytes;
           at += threads * int{sizeof(Piece)})
        global_store(reinterpret_cast<Piece*>(first + at), shared_load<Piece>(at));
    };
    const auto steps =
        static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % chunk_bytes) | bytes;
    if (steps % chunk_bytes == 0) {
      copy.template operator()<Chunk>();
    } else if (steps % 8 == 0) {
      copy.template operator()<Words<2>>();
    } else {
      copy.template operator()<std::uint32_t>();
    }
  }
};

}  // namespace cohort::detail
