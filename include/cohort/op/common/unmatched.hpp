// Fallback overloads for calls that no operator takes. They are deleted, so `requires { run(x); }`
// is false for such a call, and a compiler shows their lines with the error.
#pragma once

#include <cstddef>

#include "cohort/core/status.hpp"

namespace cohort {
namespace detail {

/// Converting to it is the worst match that there is, so a valid call never comes here.
struct NoOperatorTakesThis {
  template <class... T>
  NoOperatorTakesThis(const T&... /*parts*/) {}
};

using Any = NoOperatorTakesThis;

}  // namespace detail

template <auto... pinned>
Status run(  // A GEMM, convolution or Route takes (op, workspace, stream); others (op, stream).
    detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;
template <auto... pinned>
Status plan(detail::Any, detail::Any = {}) = delete;  // (gemm, Plan&) or (conv, ConvPlan&).
template <auto... pinned>
std::size_t workspace_bytes(detail::Any) = delete;  // Of a GEMM, a convolution or a Route.

}  // namespace cohort
