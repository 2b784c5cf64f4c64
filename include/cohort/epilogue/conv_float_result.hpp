// Asks implicit GEMM for fp32 results from 16-bit operands. The wish travels with the functor,
// which every step of a launch already takes as a template argument.
#pragma once

#include <type_traits>

#include "cohort/epilogue/functor.hpp"

namespace cohort::detail {

template <class Epilogue>
struct WithFloatResult {
  Epilogue epilogue;

  COHORT_DEVICE float operator()(float sum, const ConvPosition& at) const {
    return epilogue(sum, at);
  }
};

template <class Epilogue>
inline constexpr bool has_float_result = false;
template <class Epilogue>
inline constexpr bool has_float_result<WithFloatResult<Epilogue>> = true;

template <class T, class Epilogue>
using ConvResult = std::conditional_t<has_float_result<Epilogue>, float, T>;

}  // namespace cohort::detail
