// Forward convolution with a bias. A functor is a template argument, so it is not precompiled.
#pragma once

#include "cohort/conv_instances.hpp"

namespace cohort::example {

/// `conv` is a forward call with the layout NHWGC, and with strides if its tensors have another.
Status run_with_bias(const precompiled::Conv& conv, const void* bias, Workspace workspace,
                     void* stream);

}  // namespace cohort::example
