// Forward convolution with a bias: the part `conv_bias` of the instance library.
#pragma once

#include "cohort/conv_instances.hpp"

namespace cohort::precompiled {
namespace detail {

/// Defined in instantiate_bias.hpp, and compiled in the sources made from bias.hip.in.
template <ImageLayout layout, Type type>
Status run_biased(const Conv& conv, const void* bias, Workspace workspace, void* stream);

}  // namespace detail

/// `conv` is a forward call in NHWGC or NGCHW.
Status run_with_bias(const Conv& conv, const void* bias, Workspace workspace, void* stream);

}  // namespace cohort::precompiled
