// Launches Route and Combine, whose arguments have passed their checks.
#pragma once

#include <cstdint>

#include "cohort/core/workspace.hpp"
#include "cohort/kernel/routing/combine.hpp"
#include "cohort/kernel/routing/route.hpp"
#include "cohort/op/routing/arguments.hpp"
#include "cohort/runtime/device.hpp"
#include "cohort/runtime/launch.hpp"

namespace cohort::detail {

template <class Id>
class RouteLaunch {
 public:
  explicit RouteLaunch(const Route<Id>& args)
      : args_(args), slots_(static_cast<int>(args.tokens * args.top_k)) {
    // A few rounds cost less than a second launch, and every block reads every other's counts.
    constexpr int least_rounds = 4;
    constexpr int most_blocks = 64;
    const int all_rounds = max(ceil_div(slots_, PlaceSlots<Id>::threads), 1);
    rounds_ = max(least_rounds, ceil_div(all_rounds, most_blocks));
    blocks_ = ceil_div(all_rounds, rounds_);
    if (blocks_ > 1) layout_.reserve(sizeof(std::int32_t) * blocks_ * args.experts);
  }

  [[nodiscard]] const WorkspaceLayout& layout() const { return layout_; }

  Status enqueue(Workspace workspace, Stream stream) const {
    const RouteParams<Id> params{
        .expert_ids = args_.expert_ids,
        .row_ends = args_.row_ends,
        .a_rows = args_.a_rows,
        .slot_rows = args_.slot_rows,
        .block_counts = layout_.bytes() == 0 ? nullptr : layout_.at<std::int32_t>(workspace, 0),
        .top_k = FastDivisor(max(static_cast<int>(args_.top_k), 1)),
        .slots = slots_,
        .experts = static_cast<int>(args_.experts),
        .rounds = rounds_};
    if (params.block_counts != nullptr) {
      COHORT_DETAIL_TRY(launch<CountSlots<Id>>(params, blocks_, stream));
    }
    return launch<PlaceSlots<Id>>(params, blocks_, stream);
  }

 private:
  Route<Id> args_;
  int slots_;
  int rounds_;
  int blocks_;
  WorkspaceLayout layout_;
};

template <class In, class Out>
Status launch_combine(const Combine<In, Out>& args, const Device& device, Stream stream) {
  const auto row_chunks = ceil_div<std::int64_t>(args.n, chunk_elements<In>);
  const CombineParams<In, Out> params{.e = args.e,
                                      .slot_rows = args.slot_rows,
                                      .weights = args.weights,
                                      .y = args.y,
                                      .e_stride = args.e_stride == 0 ? args.n : args.e_stride,
                                      .y_stride = args.y_stride == 0 ? args.n : args.y_stride,
                                      .chunks = args.tokens * row_chunks,
                                      .row_chunks = static_cast<int>(row_chunks),
                                      .top_k = static_cast<int>(args.top_k),
                                      .max_rows = static_cast<int>(args.max_rows),
                                      .n = static_cast<int>(args.n)};
  constexpr int width = chunk_elements<In>;
  constexpr int out_width = min(width, chunk_elements<Out>);
  const bool vectors = args.n % width == 0 && is_aligned(args.e, chunk_bytes) &&
                       params.e_stride % width == 0 && params.y_stride % out_width == 0 &&
                       is_aligned(args.y, out_width * sizeof(Out));

  // A short batch leaves registers for more threads, which then keep as many bytes in flight.
  using Elements = CombineKernel<In, Out, 2, false>;
  using ShortBatch = CombineKernel<In, Out, 2, true>;
  using LongBatch = CombineKernel<In, Out, 8, true>;
  constexpr std::int64_t most_per_unit = 256;
  const auto blocks = static_cast<int>(min(ceil_div<std::int64_t>(params.chunks, Elements::threads),
                                           device.compute_units * most_per_unit));
  if (!vectors) return launch<Elements>(params, blocks, stream);
  return args.top_k <= 2 ? launch<ShortBatch>(params, blocks, stream)
                         : launch<LongBatch>(params, blocks, stream);
}

}  // namespace cohort::detail
