// What the operators share.
//
// One function serves an operator's real and fake tensors. It checks its arguments and allocates
// the result with symbolic sizes, and stops there if the result has no memory.
#pragma once

#include <ATen/autocast_mode.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/library.h>

#include "cohort/core/status.hpp"

#ifdef COHORT_TORCH_EMULATED
#include "emulated_call.hpp"
#else
#include "gpu_call.hpp"
#endif

namespace cohort::pytorch {

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// A refusal becomes Python's ValueError, and any other failure its RuntimeError.
inline void require(const Status& status) {
  TORCH_CHECK_VALUE(status.code() != StatusCode::invalid_argument, status.message());
  TORCH_CHECK(static_cast<bool>(status), status.message());
}

inline void check_device(const Tensor& tensor, const char* name, const Tensor& first) {
  TORCH_CHECK_VALUE(tensor.device() == first.device(), name, ".device = ", tensor.device(),
                    ": must be that of the first argument, ", first.device());
}

inline void check_type_and_device(const Tensor& tensor, const char* name, const Tensor& first) {
  check_device(tensor, name, first);
  TORCH_CHECK_VALUE(tensor.scalar_type() == first.scalar_type(), name,
                    ".dtype = ", tensor.scalar_type(), ": must be that of the first argument, ",
                    first.scalar_type());
}

template <class Signature>
c10::TypedOperatorHandle<Signature> find_operator(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Signature>();
}

template <class Kernel>
void register_kernel(torch::Library& library, const char* name, Kernel kernel) {
  library.impl(name, torch::dispatch(DeviceCall::kernel_key, Kernel(kernel)));
  library.impl(name, torch::dispatch(c10::DispatchKey::Meta, Kernel(kernel)));
}

/// Without this, PyTorch would only warn and leave the gradient out.
inline void refuse_gradient(torch::Library& library, const char* name) {
  library.impl(name, torch::dispatch(c10::DispatchKey::Autograd,
                                     torch::autograd::autogradNotImplementedFallback()));
}

/// If not, a call need not pay for a node of the autograd graph.
template <class... Tensors>
bool is_differentiated(const Tensors&... tensors) {
  return torch::autograd::compute_requires_grad(tensors...) ||
         (torch::autograd::isFwGradDefined(tensors) || ...);
}

/// For a tensor or an optional one.
template <class Argument>
Argument autocast(const Argument& argument) {
  return at::autocast::cached_cast(at::autocast::get_autocast_dtype(DeviceCall::device_type),
                                   argument, DeviceCall::device_type);
}

}  // namespace cohort::pytorch
