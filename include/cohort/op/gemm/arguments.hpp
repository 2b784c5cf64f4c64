// What a caller says about a grouped GEMM. Plain C++: it needs no GPU compiler.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "cohort/core/config.hpp"
#include "cohort/core/gating.hpp"
#include "cohort/core/gemm_group.hpp"
#include "cohort/core/operands.hpp"
#include "cohort/core/padded_depth.hpp"
#include "cohort/core/position.hpp"
#include "cohort/core/quant_recipe.hpp"
#include "cohort/core/scales.hpp"
#include "cohort/core/unset.hpp"

namespace cohort {

/// E = A x B for groups that share N and K, with the row counts on the device.
///
/// A is [max_rows, k], each group's B is [k, n] and E is [max_rows, n]. The default column-major B
/// is a stack of weights stored [groups, n, k]. A stride counts the elements from one row (or
/// column, if column-major) to the next; 0 means packed. The layouts of A and B select the kernel,
/// which is why they are template arguments and E's is not.
template <class In, class Out = In, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
struct GroupedGemm {
  const detail::ElementOfA<In>* a = nullptr;
  const detail::ElementOfB<In>* b = nullptr;
  Out* e = nullptr;
  /// Device memory: the row at which each group ends, without a leading 0. An end is read as no
  /// less than those before it and no more than max_rows.
  const std::int32_t* row_ends = nullptr;
  std::int64_t groups = detail::unset;
  std::int64_t max_rows = detail::unset;
  std::int64_t n = detail::unset;
  std::int64_t k = detail::unset;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t e_stride = 0;
  /// Elements from one group's B to the next; 0 means that they follow each other.
  std::int64_t b_group_stride = 0;
  Layout e_layout = Layout::row_major;
  /// Split-K: this many parts, whose fp32 partial results are added in a fixed order.
  int kbatch = 1;
  /// A persistent launch fills the device once and loops over tiles; otherwise a block takes one.
  bool persistent = true;
  /// Also write zeros to E's rows from the last end to max_rows, which otherwise stay untouched.
  bool zero_unused_rows = false;
  /// For 8- and 4-bit operands: those of A as one [max_rows, k] matrix, and those of a stack of
  /// [n, k] weights. Grouping::per_matrix means one for each group, on both sides.
  detail::ScalesOf<In> a_scales{};
  detail::ScalesOf<In> b_scales{};
  /// Optional for int4x2 weights: a zero point for each scale, in the scales' layout.
  const std::uint8_t* b_zeros = nullptr;
  /// Unless 0, the launch keeps to this many compute units, and leaves the rest to other streams.
  int max_compute_units = 0;
  /// A typical last end, which only guides the choice of kernel; 0 means max_rows.
  std::int64_t expected_rows = 0;
};

/// As GroupedGemm, but each group has room for max_rows rows, of which it uses the first few. A is
/// [groups, max_rows, k] and E is [groups, max_rows, n], both row-major.
template <class In, class Out = In, Layout b_layout = Layout::column_major>
struct MaskedGemm {
  const detail::ElementOfA<In>* a = nullptr;
  const detail::ElementOfB<In>* b = nullptr;
  Out* e = nullptr;
  /// Device memory, one for each group. A count is read as from 0 to max_rows.
  const std::int32_t* row_counts = nullptr;
  std::int64_t groups = detail::unset;
  std::int64_t max_rows = detail::unset;
  std::int64_t n = detail::unset;
  std::int64_t k = detail::unset;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t e_stride = 0;
  std::int64_t b_group_stride = 0;
  /// A typical count, which only guides the choice of kernel; 0 means max_rows.
  std::int64_t expected_rows = 0;
  int kbatch = 1;
  bool persistent = true;
  /// Both are stacks. A's is as Quantize writes it, with the same counts as its live rows.
  detail::ScalesOf<In> a_scales{};
  detail::ScalesOf<In> b_scales{};
  const std::uint8_t* b_zeros = nullptr;
  int max_compute_units = 0;
};

/// Groups that cut K, as in the gradient of expert weights. A is [m, max_depth], B is
/// [max_depth, n], and E is [groups, m, n]. An empty group gets zeros. With the default layouts,
/// both operands are stored a token to a row. In is f16, bf16 or BlockScaled.
template <class In, class Out = In, Layout a_layout = Layout::column_major,
          Layout b_layout = Layout::row_major>
struct RaggedKGemm {
  const detail::ElementOfA<In>* a = nullptr;
  const detail::ElementOfB<In>* b = nullptr;
  Out* e = nullptr;
  /// Device memory, read as GroupedGemm reads row_ends.
  const std::int32_t* depth_ends = nullptr;
  std::int64_t groups = detail::unset;
  std::int64_t m = detail::unset;
  std::int64_t n = detail::unset;
  std::int64_t max_depth = detail::unset;
  std::int64_t a_stride = 0;
  std::int64_t b_stride = 0;
  std::int64_t e_stride = 0;
  /// Elements from one group's E to the next; 0 means that they follow each other.
  std::int64_t e_group_stride = 0;
  Layout e_layout = Layout::row_major;
  int kbatch = 1;
  bool persistent = true;
  /// BlockScaled operands are [m, d] and [n, d] matrices with the per_128 scales of such, where d
  /// is padded_depth(max_depth, groups). So A is row-major and B column-major.
  detail::ScalesOf<In> a_scales{};
  detail::ScalesOf<In> b_scales{};
};

/// E = A x B for groups that each have their own sizes, pointers and strides.
template <class In, class Out = In, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
struct GroupedGemmList {
  /// Host memory. It is read during the call only, also under graph capture.
  std::span<const GemmGroup<In, Out>> groups;
  Layout e_layout = Layout::row_major;
  int kbatch = 1;
  bool persistent = true;
};

/// A list that lies on the device, where an earlier kernel may have written it. The host cannot
/// check it, so a group that breaks a rule is reported as `skipped` describes.
template <class In, class Out = In, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
struct DeviceGemmList {
  const GemmGroup<In, Out>* groups = nullptr;
  std::int64_t count = detail::unset;
  /// The largest sizes to expect. They choose the kernel and size the grid and split-K's workspace;
  /// larger groups still run.
  std::int64_t max_m = 0;
  std::int64_t max_n = 0;
  std::int64_t max_k = 0;
  /// Device memory, optional: gets 1 for each group that breaks a rule, whose E stays untouched,
  /// and 0 for the others. Without it such a group's E gets NaN, or if E is at fault the kernel
  /// traps.
  std::int32_t* skipped = nullptr;
  Layout e_layout = Layout::row_major;
  int kbatch = 1;
  bool persistent = true;
};

/// A GroupedGemm whose packed row i is row a_rows[i] of A. A and its scales have source_rows rows.
/// An index outside them stands for a row of zeros.
template <class Gemm>
struct Gathered {
  Gemm gemm;
  /// Device memory, gemm.max_rows of them. Those past the last group's end are not read.
  const std::int32_t* a_rows = nullptr;
  std::int64_t source_rows = detail::unset;
};

/// A GEMM whose main loop is `Pipeline`: see docs/composing.md. `Gathered` may wrap it.
template <template <Config, class> class Pipeline, class Gemm>
struct WithPipeline {
  Gemm gemm;
};

namespace detail {

/// The type of a GEMM's E, whatever wraps it.
template <class Gemm>
struct ResultOf : std::type_identity<void> {};
template <class Gemm>
  requires requires(Gemm gemm) { gemm.e; }
struct ResultOf<Gemm> : std::remove_pointer<decltype(Gemm::e)> {};
template <class Gemm>
  requires requires(Gemm gemm) { gemm.gemm; }
struct ResultOf<Gemm> : ResultOf<decltype(Gemm::gemm)> {};
template <template <class, class, Layout, Layout> class List, class In, class Out, Layout a,
          Layout b>
  requires requires(List<In, Out, a, b> list) { list.groups[0]; }
struct ResultOf<List<In, Out, a, b>> : std::type_identity<Out> {};

}  // namespace detail

/// E = silu(A x gates) * (A x values), or what `gating` says, for any form but RaggedKGemm. `n`
/// counts E's columns, and B has 2 n. K is not split. An epilogue sees the gated value, and not the
/// two products. A list takes none of Gating's tensors.
template <class Gemm, class Activation = GateActivation>
struct Gated {
  Gemm gemm;
  Gating<typename detail::ResultOf<Gemm>::type, Activation> gating{};
};

/// As Gated and then Quantize, bit for bit, without writing E: gemm.e is ignored. Gemm is a
/// GroupedGemm, Gathered or MaskedGemm, and Code is an fp8 type.
template <class Gemm, class Code, class Scale = float, class Activation = GateActivation>
struct GatedQuantized {
  Gemm gemm;
  /// Row-major, in E's shape.
  Code* q = nullptr;
  /// Of groups of 32, 64 or 128, as row_major, column_major or padded_columns. Padding stays
  /// untouched.
  Scales<Scale> scales;
  std::int64_t q_stride = 0;
  QuantRecipe recipe{};
  /// Its `products` must be null.
  Gating<typename detail::ResultOf<Gemm>::type, Activation> gating{};
};

}  // namespace cohort
