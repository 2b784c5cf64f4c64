#pragma once

#include <concepts>
#include <type_traits>

#include "cohort/core/operands.hpp"

namespace cohort::detail {

/// A run of `steps` K steps reads one tile, each from `lines` further on.
struct TileReuse {
  int steps;
  int lines;
};

/// What a Problem may offer beyond docs/composing.md. One that does derives from this, and sets
/// the constants concerned.
struct ProblemTraits {
  /// It has a_scales() and b_scales(), as tile/view/scale_steps.hpp describes, is_scaled(), and
  /// has_column_blocks().
  static constexpr bool has_scales = false;
  static constexpr Scaling scaling = Scaling::after_sum;

  /// Its operands are floats for sm_90's SplitTf32Mma, and it has allows_tf32().
  static constexpr bool splits_tf32 = false;

  /// Its epilogue joins gates and values.
  static constexpr bool is_gated = false;

  /// Where the static uses_tma(params) holds, the views a_for_tma() and b_for_tma() take the place
  /// of a() and b(). The static tensor_map(params, i) lists their maps, and then gives null.
  static constexpr bool has_tma_views = false;
  /// With those views, the static has_transposed_b(params) says that B is contiguous along N.
  static constexpr bool may_transpose_b = false;
  /// With those views, the static a_reuse(params) says how K steps share a tile of A, and
  /// step_for_tma(step) puts those that do next to each other.
  static constexpr bool may_reuse_a = false;
  /// With those views, the static b_overlap(params) says how B's panels share their lines.
  static constexpr bool may_overlap_b = false;

  /// cluster_shares_a() says which operand the blocks of a cluster share. Otherwise it is B.
  static constexpr bool may_share_a = false;

  /// Unless 0, find() is slow, and a scheduler warp may call it for the others. publish(offset)
  /// puts what it found into this much shared memory, and adopt(offset) takes it from there. Its
  /// last `record_bytes` are copied from record(), unless that is null.
  static constexpr int published_bytes = 0;
  static constexpr int record_bytes = 0;
};

template <class Problem>
using TraitsOf =
    std::conditional_t<std::derived_from<Problem, ProblemTraits>, Problem, ProblemTraits>;

}  // namespace cohort::detail
