// The checks of ConvertToFnuz, and what it does to one scale.
#pragma once

#include <cstdint>

#include "cohort/op/weights/shuffle_map.hpp"
#include "cohort/tile/byte_formats.hpp"

namespace cohort::detail {

COHORT_HOST_DEVICE constexpr float doubled(float scale) { return 2 * scale; }

COHORT_HOST_DEVICE constexpr e8m0 doubled(e8m0 scale) {
  return {static_cast<std::uint8_t>(lesser(scale.bits + 1, 0xff))};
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
