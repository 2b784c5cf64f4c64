// The checks of Preshuffle and ConvertToFnuz.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/checks.hpp"
#include "cohort/core/overlap.hpp"
#include "cohort/core/shuffle_map.hpp"
#include "cohort/op/weights/arguments.hpp"

namespace cohort::detail {

/// Looks at no pointer. The map of an empty stack stays empty.
template <class T>
Status map_sizes(const Preshuffle<T>& args, ShuffleMap& map) {
  constexpr int values_per_object = std::is_same_v<T, fp4x2> ? 2 : 1;
  constexpr std::int64_t size = sizeof(T);
  static_assert(chunk_bytes % size == 0, "16 bytes must hold whole elements");
  COHORT_DETAIL_TRY(check_extent(args.groups, "groups"));
  COHORT_DETAIL_TRY(check_extent(args.n, "n"));
  COHORT_DETAIL_TRY(check_extent(args.k, "k"));
  if (args.k % values_per_object != 0) return invalid("k = ", args.k, ": must be even for fp4");
  if (args.groups == 0 || args.n == 0 || args.k == 0) return {};

  const std::int64_t length = args.k / values_per_object;
  if (args.n * length > max_span / args.groups) {
    return invalid("groups x n x k = ", args.groups, " x ", args.n, " x ", args.k,
                   ": must be at most ", max_span, " elements");
  }
  const std::int64_t stride = args.stride == 0 ? length : args.stride;
  COHORT_DETAIL_TRY(check_range(stride, args.n == 1 ? 0 : length, max_span, "stride"));
  COHORT_DETAIL_TRY(check_span(stride, args.n, "stride"));
  const std::int64_t group_stride = args.group_stride == 0 ? args.n * stride : args.group_stride;
  COHORT_DETAIL_TRY(check_range(group_stride, 0, max_span, "group_stride"));
  COHORT_DETAIL_TRY(check_span(group_stride, args.groups, "group_stride"));
  map = {args.groups, args.n, length * size, stride * size, group_stride * size};
  return {};
}

template <class T>
Status check_preshuffle(Preshuffle<T> args, ShuffleMap& map) {
  default_to_empty(args.shuffled, args.n, args.k);
  COHORT_DETAIL_TRY(map_sizes(args, map));
  if (map.chunks() == 0) return {};
  COHORT_DETAIL_TRY(check_pointer(args.weights, "weights"));
  COHORT_DETAIL_TRY(check_pointer(args.shuffled, "shuffled"));
  const Footprint weights(
      reinterpret_cast<const std::uint8_t*>(args.weights),
      {{map.groups, map.group_stride}, {map.rows, map.stride}, {map.row_bytes, 1}});
  return check_disjoint({args.shuffled, map.chunks() * chunk_bytes}, "shuffled", weights,
                        "weights");
}

/// `name` is "code" or "scale".
template <class From, class To>
Status check_conversion(const From* from, const To* to, std::int64_t count, const char* name) {
  COHORT_DETAIL_TRY(check_size(count, max_span, name, "_count"));
  if (count == 0) return {};
  COHORT_DETAIL_TRY(check_pointer(from, name, "s"));
  COHORT_DETAIL_TRY(check_pointer(to, "fnuz_", name, "s"));
  const std::int64_t bytes = count * std::int64_t{sizeof(To)};
  if (static_cast<const void*>(from) == to || !overlap({from, bytes}, {to, bytes})) return {};
  return invalid("fnuz_", name, "s = ", reinterpret_cast<std::uintptr_t>(to), ": must equal ", name,
                 "s or not overlap them");
}

/// Sets the count of codes or scales to 0 if the caller left them out altogether.
template <class Ocp, class Scale>
Status check_conversion(ConvertToFnuz<Ocp, Scale>& args) {
  if (args.codes == nullptr) default_to_empty(args.fnuz_codes, args.code_count);
  if (args.scales == nullptr) default_to_empty(args.fnuz_scales, args.scale_count);
  COHORT_DETAIL_TRY(check_conversion(args.codes, args.fnuz_codes, args.code_count, "code"));
  COHORT_DETAIL_TRY(check_conversion(args.scales, args.fnuz_scales, args.scale_count, "scale"));
  const NamedFootprint new_codes{"fnuz_codes", {args.fnuz_codes, {{args.code_count, 1}}}};
  const NamedFootprint new_scales{"fnuz_scales", {args.fnuz_scales, {{args.scale_count, 1}}}};
  COHORT_DETAIL_TRY(check_disjoint(
      {new_codes}, {new_scales, {"scales", {args.scales, {{args.scale_count, 1}}}}}));
  return check_disjoint({new_scales}, {{"codes", {args.codes, {{args.code_count, 1}}}}});
}

}  // namespace cohort::detail
