#pragma once

#include <type_traits>

#include "cohort/op/gemm/group_walker.hpp"
#include "cohort/pipeline/tile_order.hpp"

namespace cohort::detail {

template <class Epilogue>
struct GemmParams {
  GemmGroups groups;
  Epilogue epilogue;
};

template <class Out, class Epilogue>
struct GemmOutput : MatrixOutput<Out> {
  static constexpr bool is_plain = std::is_same_v<Epilogue, PassThrough>;

  const Epilogue* epilogue;
  GemmPosition corner;
  bool is_unused;  ///< Rows that belong to no group get zeros, not the functor's result.

  COHORT_DEVICE float apply(float value, int row, int j) const {
    if (is_plain || is_unused) return value;
    return (*epilogue)(value, GemmPosition{corner.row + row, corner.column + j, corner.group});
  }
};

/// The Problem of both forms. With Major::any it takes every layout.
template <class In, class Out, class Epilogue, Major a_major, Major b_major>
class GemmProblem {
 public:
  using Params = GemmParams<Epilogue>;
  using A = BoxView<In, a_major>;
  using B = BoxView<In, b_major>;
  using Output = GemmOutput<Out, Epilogue>;

  COHORT_DEVICE GemmProblem(const Params& params, TileShape shape)
      : params_(&params), shape_(shape), walker_(shape) {}

  COHORT_DEVICE bool find(int tile) {
    params_ = &reread(*params_);
    if (!walker_.find(params_->groups, tile, group_)) return false;
    corner_ = banded_corner(tile - group_.first_tile, group_.rows, field(&GroupRecord::n), shape_);
    return true;
  }

  COHORT_DEVICE int depth() const { return is_unused() ? 0 : field(&GroupRecord::k); }

  COHORT_DEVICE A a() const {
    const GemmGroups& groups = params_->groups;
    const int row = group_.first_row + corner_.row;
    return {operand<a_major>(static_cast<const In*>(field(&GroupRecord::a)),
                             field(&GroupRecord::a_stride), groups.a_along_k, row,
                             group_.rows - corner_.row),
            map(groups.a_map, 0), row, 0, is_list()};
  }

  COHORT_DEVICE B b() const {
    const GemmGroups& groups = params_->groups;
    const int matrix = is_list() ? 0 : group_.index;
    return {operand<b_major>(
                static_cast<const In*>(field(&GroupRecord::b)) + (matrix * groups.b_group_stride),
                field(&GroupRecord::b_stride), groups.b_along_k, corner_.column,
                field(&GroupRecord::n) - corner_.column),
            map(groups.b_map, 1), corner_.column, matrix, is_list()};
  }

  COHORT_DEVICE Output output() const {
    const std::int64_t stride = field(&GroupRecord::e_stride);
    const std::int64_t row_stride = params_->groups.e_row_major ? stride : 1;
    const std::int64_t column_stride = params_->groups.e_row_major ? 1 : stride;
    const int row = group_.first_row + corner_.row;
    Out* corner = static_cast<Out*>(field(&GroupRecord::e)) + (row * row_stride) +
                  (corner_.column * column_stride);
    return {{corner, row_stride, column_stride, group_.rows - corner_.row,
             field(&GroupRecord::n) - corner_.column, field(&GroupRecord::e_vectors) != 0},
            &params_->epilogue,
            {row, corner_.column, group_.index},
            is_unused()};
  }

 private:
  COHORT_DEVICE bool is_list() const { return params_->groups.records != nullptr; }
  COHORT_DEVICE bool is_unused() const { return group_.index >= params_->groups.groups; }

  template <class T>
  COHORT_DEVICE T field(T GroupRecord::* member) const {
    if (!is_list()) return params_->groups.whole.*member;
    return uniform_load(&(params_->groups.records[group_.index].*member));
  }

  COHORT_DEVICE const TensorMap* map(const TensorMap& ragged, int side) const {
    if constexpr (!is_enabled(Target::sm_90)) return nullptr;
    return is_list() ? params_->groups.maps + (2 * std::int64_t{group_.index}) + side : &ragged;
  }

  template <Major major>
  COHORT_DEVICE MatrixView<In, major> operand(const In* data, std::int64_t stride, bool along_k,
                                              int row, int rows) const {
    if constexpr (major != Major::any) along_k = major == Major::k;
    const std::int64_t row_stride = along_k ? stride : 1;
    return {data + (row * row_stride), row_stride, along_k ? 1 : stride, rows, depth()};
  }

  const Params* params_;
  TileShape shape_;
  GroupWalker walker_;
  FoundGroup group_{};
  TileCorner corner_{};
};

}  // namespace cohort::detail
