// Derivatives, made as PyTorch makes those of its own operators: by a node in the graph and by
// tangents. Unlike torch::autograd::Function, that also works in forward mode and under torch.func.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "operator.hpp"

namespace cohort::pytorch {

/// A bit for each of an operator's arguments.
using ArgumentSet = std::bitset<32>;

/// Sets gradients[i] for each wanted argument i. They may be differentiated again.
using GradientRule = void (*)(Arguments arguments, const Tensor& dy, ArgumentSet wanted,
                              std::vector<Tensor>& gradients);

/// What argument `place`'s tangent adds to the result's.
using TangentRule = Tensor (*)(const c10::OperatorHandle& op, Arguments arguments,
                               std::size_t place, const Tensor& tangent);

/// For an operator that is linear in each argument.
Tensor substitute_tangent(const c10::OperatorHandle& op, Arguments arguments, std::size_t place,
                          const Tensor& tangent);

/// For an operator with one result. The masks have a bit for each argument.
struct Derivatives {
  GradientRule gradients;
  TangentRule tangent = substitute_tangent;
  std::uint32_t shape_only = 0;  ///< The result does not depend on their values.
  std::uint32_t unsaved = 0;     ///< The gradients do not depend on them.
};

bool needs_gradient(Arguments arguments);
bool has_tangent(Arguments arguments);
void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack);

/// Makes `result` a function of `arguments` in the graph.
void record(const c10::OperatorHandle& op, Arguments arguments, const Derivatives& derivatives,
            const Tensor& result);

/// Raises if a wanted argument is not among the `differentiable`.
void refuse_quantized_gradients(ArgumentSet wanted, ArgumentSet differentiable);

void differentiate(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack,
                   const Derivatives& derivatives);

template <const Derivatives& derivatives>
void with_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  differentiate(op, keys, stack, derivatives);
}

template <c10::KernelFunction::BoxedKernelFunction_withDispatchKeys* kernel>
void register_autograd_kernel(torch::Library& library, const char* name) {
  library.impl(name, torch::dispatch(c10::DispatchKey::Autograd,
                                     torch::CppFunction::makeFromBoxedFunction<kernel>()));
}

template <const Derivatives& derivatives>
void register_derivatives(torch::Library& library, const char* name) {
  register_autograd_kernel<with_autograd<derivatives>>(library, name);
}

/// Without this, PyTorch would only warn and leave the gradient out.
void refuse_gradient(torch::Library& library, const char* name);

/// The results never require a gradient, as after a cast to an integer type.
void cut_gradient(torch::Library& library, const char* name);

}  // namespace cohort::pytorch
