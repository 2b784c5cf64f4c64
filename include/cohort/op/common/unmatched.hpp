// Plain words for a misused template. Each `is_` function asserts its rules and returns true. Its
// caller asks in a constant expression, so that a broken rule is the first error.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "cohort/core/config.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/status.hpp"

namespace cohort {
namespace detail {

template <class T>
inline constexpr bool never = false;

/// Converting to it is the worst match that there is, so a valid call never comes here.
struct Unmatched {
  template <class T>
  Unmatched(const T& /*first*/) {
    static_assert(never<T>,
                  "no operator takes these arguments. Pass the operator itself and include its "
                  "header. A GEMM, a convolution or a Route has run(op, workspace, stream) and "
                  "workspace_bytes(op); the others have run(op, stream). Only a GEMM has "
                  "plan(op, Plan&), and only a convolution plan(op, ConvPlan&)");
  }
};

struct Anything {
  template <class... T>
  Anything(const T&... /*parts*/) {}
};

}  // namespace detail

// Where a call ends that no operator takes. So a requires-expression finds every call well-formed.
template <auto... pinned>
Status run(detail::Unmatched, detail::Anything = {}, detail::Anything = {}, detail::Anything = {});
template <auto... pinned>
Status plan(detail::Unmatched, detail::Anything = {});
template <auto... pinned>
std::size_t workspace_bytes(detail::Unmatched);

}  // namespace cohort
