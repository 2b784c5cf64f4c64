// Forward convolution with a bias: the part `conv_bias` of the instance library.
#pragma once

#include "cohort/conv_instances.hpp"

namespace cohort::precompiled {

/// `conv` is a forward call with the layout NHWGC, and with strides if its tensors have another.
Status run_with_bias(const Conv& conv, const void* bias, Workspace workspace, void* stream);

}  // namespace cohort::precompiled
