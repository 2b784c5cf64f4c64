// Checks the arguments of Route and Combine. Plain C++.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/checks.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/overlap.hpp"
#include "cohort/op/common/unmatched.hpp"
#include "cohort/op/routing/arguments.hpp"

namespace cohort::detail {

inline Status check_slots(std::int64_t tokens, std::int64_t top_k) {
  COHORT_DETAIL_TRY(check_extent(tokens, "tokens"));
  COHORT_DETAIL_TRY(check_extent(top_k, "top_k"));
  return check_extent(tokens * top_k, "tokens x top_k");
}

/// Looks at no pointer.
template <class Id>
Status check_route_sizes(const Route<Id>& args) {
  static_assert(std::is_integral_v<Id> && std::is_signed_v<Id> && sizeof(Id) >= 4,
                "Route's ids are std::int32_t or std::int64_t");
  COHORT_DETAIL_TRY(check_slots(args.tokens, args.top_k));
  return check_extent(args.experts, "experts");
}

template <class Id>
Status check_route(const Route<Id>& args) {
  COHORT_DETAIL_TRY(check_route_sizes(args));
  if (args.experts != 0) COHORT_DETAIL_TRY(check_pointer(args.row_ends, "row_ends"));
  if (args.tokens * args.top_k == 0) return {};
  COHORT_DETAIL_TRY(check_pointer(args.expert_ids, "expert_ids"));
  COHORT_DETAIL_TRY(check_pointer(args.a_rows, "a_rows"));
  return check_pointer(args.slot_rows, "slot_rows");
}

/// For valid arguments.
template <class Id>
Status check_overlap(const Route<Id>& args, const Footprint& workspace) {
  const Footprint::Axis slots{args.tokens * args.top_k, 1};
  return check_disjoint({{"row_ends", {args.row_ends, {{args.experts, 1}}}},
                         {"a_rows", {args.a_rows, {slots}}},
                         {"slot_rows", {args.slot_rows, {slots}}},
                         {"workspace.data", workspace}},
                        {{"expert_ids", {args.expert_ids, {slots}}}});
}

template <class T>
Status check_combined_rows(const T* data, std::int64_t rows, std::int64_t n, std::int64_t stride,
                           const char* name) {
  static_assert(Real<T>, "Combine reads and writes cohort::f16, cohort::bf16 or float");
  COHORT_DETAIL_TRY(check_pointer(data, name));
  if (stride < 0 || (stride != 0 && stride < n && rows > 1)) {
    return invalid(name, "_stride = ", stride, ": must be 0 (packed) or at least n = ", n);
  }
  return check_span(stride == 0 ? n : stride, rows, name, "_stride");
}

template <class In, class Out>
Status check_combine(const Combine<In, Out>& args) {
  COHORT_DETAIL_TRY(check_slots(args.tokens, args.top_k));
  COHORT_DETAIL_TRY(check_extent(args.max_rows, "max_rows"));
  COHORT_DETAIL_TRY(check_extent(args.n, "n"));
  if (args.tokens == 0 || args.n == 0) return {};
  COHORT_DETAIL_TRY(check_combined_rows(args.y, args.tokens, args.n, args.y_stride, "y"));
  if (args.top_k == 0) return {};
  COHORT_DETAIL_TRY(check_pointer(args.slot_rows, "slot_rows"));
  if (args.weights != nullptr) COHORT_DETAIL_TRY(check_pointer(args.weights, "weights"));
  if (args.max_rows != 0) {
    COHORT_DETAIL_TRY(check_combined_rows(args.e, args.max_rows, args.n, args.e_stride, "e"));
  }
  const auto matrix = [&](const auto* data, std::int64_t rows, std::int64_t stride) {
    return Footprint(data, {{rows, stride == 0 ? args.n : stride}, {args.n, 1}});
  };
  const Footprint::Axis slots{args.tokens * args.top_k, 1};
  return check_disjoint({{"y", matrix(args.y, args.tokens, args.y_stride)}},
                        {{"e", matrix(args.e, args.max_rows, args.e_stride)},
                         {"slot_rows", {args.slot_rows, {slots}}},
                         {"weights", {args.weights, {slots}}}});
}

}  // namespace cohort::detail
