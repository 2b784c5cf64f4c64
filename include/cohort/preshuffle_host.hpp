// The part of preshuffle.hpp that works on host memory. It needs neither a GPU nor its compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cohort/core/byte_formats.hpp"
#include "cohort/core/half.hpp"
#include "cohort/op/weights/check.hpp"

namespace cohort {

/// The size of the result, whatever the pointers are; 0 if the sizes break a rule.
template <class T>
std::size_t preshuffled_bytes(const Preshuffle<T>& args) {
  detail::ShuffleMap map;
  return detail::map_sizes(args, map) ? map.chunks() * detail::chunk_bytes : 0;
}

/// As `run`, with the same bytes, but at once and on host memory.
template <class T>
Status run_on_host(const Preshuffle<T>& args) {
  detail::ShuffleMap map;
  COHORT_DETAIL_TRY(detail::check_preshuffle(args, map));
  const auto* from = reinterpret_cast<const std::byte*>(args.weights);
  auto* to = reinterpret_cast<std::byte*>(args.shuffled);
  for (std::int64_t chunk = 0; chunk < map.chunks(); ++chunk, to += detail::chunk_bytes) {
    const auto [offset, bytes] = map.source(chunk);
    std::memset(to, 0, detail::chunk_bytes);
    std::memcpy(to, from + offset, bytes);
  }
  return {};
}

template <class Ocp, class Scale>
Status run_on_host(ConvertToFnuz<Ocp, Scale> args) {
  COHORT_DETAIL_TRY(detail::check_conversion(args));
  for (std::int64_t i = 0; i < args.code_count; ++i) {
    args.fnuz_codes[i].bits = static_cast<std::uint8_t>(
        detail::halve_as_fnuz<detail::CodeFormatOf<Ocp>::value>(args.codes[i].bits));
  }
  for (std::int64_t i = 0; i < args.scale_count; ++i) {
    args.fnuz_scales[i] = detail::doubled(args.scales[i]);
  }
  return {};
}

}  // namespace cohort
