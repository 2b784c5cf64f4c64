// Runs a GEMM whose operands the fast loaders cannot take on aligned copies of them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/workspace.hpp"
#include "cohort/kernel/gemm/realign.hpp"
#include "cohort/op/gemm/call.hpp"
#include "cohort/runtime/launch.hpp"

namespace cohort::detail {

class Realignment {
 public:
  /// For a valid call.
  explicit Realignment(const GemmCall& given) : given_(given), call_(given) {
    if (given.form == Form::device_list || given.has_padded_depth() ||
        given.kind.b.layout == Layout::preshuffled)
      return;
    call_.kind.is_realigned = true;
    for (std::int64_t i = 0; i < group_count(); ++i) count(on_copies(i));
    if (given.form != Form::list) take_operands(on_copies(0), call_);
  }

  /// The kernel counts its threads, and a line's bytes, with an int.
  [[nodiscard]] bool is_possible() const {
    return stacks_ != 0 && longest_ <= max_extent / 4 &&
           chunks_ + (1.0 * stacks_ * RealignLines::threads) <= max_extent;
  }

  /// Until `enqueue`, the copies' pointers are null.
  [[nodiscard]] const GemmCall& call() const { return call_; }
  [[nodiscard]] double bytes() const { return chunks_ * chunk_bytes; }
  [[nodiscard]] int launches() const {
    return ceil_div(static_cast<int>(stacks_), RealignLines::capacity);
  }

  void reserve(WorkspaceLayout& layout) {
    offset_ = layout.reserve(static_cast<std::size_t>(bytes()));
  }

  /// Also points `call` at the copies. A template, so that only unpinned GEMMs compile the kernel.
  template <class Kernel = RealignLines>
  Status enqueue(Workspace workspace, Stream stream, GemmCall& call) const {
    call = call_;
    Chunk* next = call.copies = WorkspaceLayout::at<Chunk>(workspace, offset_);
    typename Kernel::Params params{};
    int blocks = 0;
    std::int64_t left = stacks_;
    for (std::int64_t i = 0; i < group_count(); ++i) {
      const AnyGroup group = on_copies(i);
      if (call.form != Form::list) take_operands(placed_at(call.kind, group, next), call);
      for (const int side : {0, 1}) {
        const auto chunks = static_cast<int>(chunks_of(group, side));
        if (chunks == 0) continue;
        params.stacks[params.count++] = describe(as_given(i), side, next, chunks, blocks);
        next += chunks;
        blocks += ceil_div(chunks, Kernel::threads);
        if (--left != 0 && params.count != Kernel::capacity) continue;
        COHORT_DETAIL_TRY(launch<Kernel>(params, blocks, stream));
        params.count = blocks = 0;
      }
    }
    return {};
  }

 private:
  /// The other forms' operands count as one group's.
  [[nodiscard]] std::int64_t group_count() const {
    return given_.form == Form::list ? given_.groups : 1;
  }

  [[nodiscard]] AnyGroup as_given(std::int64_t index) const {
    return given_.form == Form::list ? given_.listed(index) : given_.whole();
  }

  [[nodiscard]] AnyGroup on_copies(std::int64_t index) const {
    return realigned(given_.kind, as_given(index), matrix_bytes(1));
  }

  [[nodiscard]] int matrices(int side) const {
    return side == 1 && given_.is_packed() ? static_cast<int>(given_.groups) : 1;
  }

  [[nodiscard]] std::int64_t matrix_bytes(int side) const {
    return matrices(side) <= 1 ? 0 : given_.resolved_group_stride() * given_.kind.b.element_bytes;
  }

  [[nodiscard]] double chunks_of(const AnyGroup& group, int side) const {
    return static_cast<double>(copied_chunks(given_.kind, group, side)) * matrices(side);
  }

  void count(const AnyGroup& group) {
    for (const int side : {0, 1}) {
      if (chunks_of(group, side) == 0) continue;
      chunks_ += chunks_of(group, side);
      longest_ = max(longest_, given_.kind.operand(group, side).length);
      ++stacks_;
    }
  }

  void take_operands(const AnyGroup& group, GemmCall& call) const {
    if (call.is_packed() && group.b != given_.bounds.b) call.group_stride = 0;
    const std::int64_t rows = call.bounds.m;
    call.bounds = group;
    call.bounds.m = rows;
  }

  [[nodiscard]] RealignLines::Stack describe(const AnyGroup& given, int side, Chunk* to, int chunks,
                                             int first_block) const {
    const Matrix from = given_.kind.operand(given, side);
    const std::int64_t length = from.length * from.element_bytes;
    const std::uint64_t all =
        alignment_of(from, matrix_bytes(side)) | static_cast<std::uint64_t>(length) | 4U;
    const auto lines = static_cast<int>(from.count);
    return {.from = static_cast<const std::byte*>(from.data),
            .to = to,
            .matrix_stride = matrix_bytes(side),
            .line_stride = from.stride() * from.element_bytes,
            .length = static_cast<int>(length),
            .unit = static_cast<int>(all & (0 - all)),
            .lines = FastDivisor(lines),
            .line_chunks = FastDivisor(chunks / lines / matrices(side)),
            .chunks = chunks,
            .first_block = first_block};
  }

  GemmCall given_;
  GemmCall call_;
  std::int64_t stacks_ = 0;
  std::int64_t longest_ = 0;
  double chunks_ = 0;
  std::size_t offset_ = 0;
};

}  // namespace cohort::detail
