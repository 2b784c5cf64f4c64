// As instantiate.hpp, for bias.hpp.
#pragma once

#include "cohort/grouped_conv.hpp"
#include "instances/conv/bias.hpp"
#include "instances/conv/typed.hpp"

namespace cohort::precompiled::detail {

template <ImageLayout layout, Type type>
Status run_biased(const Conv& conv, const void* bias, Workspace workspace, void* stream) {
  using T = Element<type>;
  return run(as_forward<T, layout>(conv), workspace, static_cast<Stream>(stream),
             BiasResidualActivation<T>{.bias = static_cast<const T*>(bias)});
}

}  // namespace cohort::precompiled::detail
