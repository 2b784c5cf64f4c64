// Convolution's three directions on tensors, below autograd. Images come back in x's memory format.
#pragma once

#include <cstdint>

#include "operator.hpp"

namespace cohort::pytorch {

/// With one channel or one pixel the formats are the same memory, which then counts as contiguous.
bool is_channels_last(const Tensor& image);

/// The image itself if the kernels of that format are fast on it, and otherwise a copy.
Tensor in_format(const Tensor& image, bool channels_last);

// These take three tensors and then the settings, as the schemas in conv.cpp have them.
Tensor convolve(Arguments arguments);
/// Takes only its shape and format from x.
Tensor input_gradient(Arguments arguments);
/// Takes only its shape and layout from the weight.
Tensor weight_gradient(Arguments arguments);

}  // namespace cohort::pytorch
