#include "autograd.hpp"

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <memory>
#include <mutex>
#include <utility>

namespace cohort::pytorch {
namespace {

using torch::autograd::variable_list;

class OperatorBackward : public torch::autograd::Node {
 public:
  OperatorBackward(const c10::OperatorHandle& op, Arguments arguments,
                   const Derivatives& derivatives)
      : op_(op), rule_(derivatives.gradients), settings_(arguments.size()) {
    torch::autograd::edge_list edges(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Tensor tensor = tensor_of(arguments[i]);
      if (!tensor.defined()) {
        settings_[i] = arguments[i];
        continue;
      }
      if (!ArgumentSet(derivatives.shape_only)[i])
        edges[i] = torch::autograd::impl::gradient_edge(tensor);
      if (!ArgumentSet(derivatives.unsaved)[i])
        saved_.emplace_back(i, torch::autograd::SavedVariable(tensor, false));
    }
    set_next_edges(std::move(edges));
  }

  std::string name() const override { return op_.schema().name() + "_backward"; }

  void release_variables() override {
    const std::scoped_lock lock(mutex_);
    for (auto& [place, tensor] : saved_) tensor.reset_data();
  }

 protected:
  variable_list apply(variable_list&& inputs) override {
    variable_list gradients(settings_.size());
    if (!inputs[0].defined()) return gradients;
    ArgumentSet wanted;
    for (std::size_t i = 0; i < settings_.size(); ++i) wanted[i] = task_should_compute_output(i);
    rule_(unpack(), inputs[0], wanted, gradients);
    return gradients;
  }

 private:
  Stack unpack() {
    const std::scoped_lock lock(mutex_);
    Stack arguments = settings_;
    for (const auto& [place, tensor] : saved_) arguments[place] = tensor.unpack();
    return arguments;
  }

  c10::OperatorHandle op_;
  GradientRule rule_;
  Stack settings_;
  std::vector<std::pair<std::size_t, torch::autograd::SavedVariable>> saved_;
};

/// PyTorch has changed the pointer that owns a node.
template <class Pointer = decltype(torch::autograd::Edge::function), class... Parts>
Pointer make_node(const Parts&... parts) {
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<torch::autograd::Node>>) {
    return Pointer(new OperatorBackward(parts...), [](auto* node) { deleteNode(node); });
  } else {
    return c10::make_intrusive<std::conditional_t<true, OperatorBackward, Pointer>>(parts...);
  }
}

Tensor tangent_of(const c10::IValue& value) {
  const Tensor tensor = tensor_of(value);
  return tensor.defined() ? tensor._fw_grad(0) : Tensor();
}

void set_tangent(const c10::OperatorHandle& op, Arguments arguments, const Derivatives& derivatives,
                 const Tensor& result) {
  Stack primals = arguments.vec();
  for (c10::IValue& value : primals) {
    if (tangent_of(value).defined()) value = value.toTensor()._fw_primal(0);
  }
  Tensor sum;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Tensor tangent = tangent_of(arguments[i]);
    if (!tangent.defined() || ArgumentSet(derivatives.shape_only)[i]) continue;
    const at::ScalarType type = arguments[i].toTensor().scalar_type();
    const Tensor part = derivatives.tangent(op, primals, i, tangent.to(type));
    sum = sum.defined() ? sum + part : part;
  }
  if (sum.defined()) result._set_fw_grad(sum.expand_as(result), 0, false);
}

}  // namespace

Tensor substitute_tangent(const c10::OperatorHandle& op, Arguments arguments, std::size_t place,
                          const Tensor& tangent) {
  Stack stack = arguments.vec();
  stack[place] = tangent;
  op.callBoxed(stack);
  return stack[0].toTensor();
}

bool needs_gradient(Arguments arguments) {
  return at::GradMode::is_enabled() && std::ranges::any_of(arguments, [](const c10::IValue& value) {
           return value.isTensor() && value.toTensor().requires_grad();
         });
}

bool has_tangent(Arguments arguments) {
  return std::ranges::any_of(arguments,
                             [](const c10::IValue& value) { return tangent_of(value).defined(); });
}

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
}

void record(const c10::OperatorHandle& op, Arguments arguments, const Derivatives& derivatives,
            const Tensor& result) {
  torch::autograd::set_history(result, make_node(op, arguments, derivatives));
}

void refuse_quantized_gradients(ArgumentSet wanted, ArgumentSet differentiable) {
  TORCH_CHECK_NOT_IMPLEMENTED((wanted & ~differentiable).none(),
                              "derivatives of codes and scales are not implemented: detach them");
}

void differentiate(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack,
                   const Derivatives& derivatives) {
  const bool is_recorded = needs_gradient(arguments_of(op, *stack));
  const bool is_dual = has_tangent(arguments_of(op, *stack));
  const Stack arguments = is_recorded || is_dual ? arguments_of(op, *stack).vec() : Stack();
  run_below_autograd(op, keys, stack);
  if (is_recorded) record(op, arguments, derivatives, stack->back().toTensor());
  if (is_dual) set_tangent(op, arguments, derivatives, stack->back().toTensor());
}

void refuse_gradient(torch::Library& library, const char* name) {
  library.impl(name, torch::dispatch(c10::DispatchKey::Autograd,
                                     torch::autograd::autogradNotImplementedFallback()));
}

void cut_gradient(torch::Library& library, const char* name) {
  register_autograd_kernel<run_below_autograd>(library, name);
}

}  // namespace cohort::pytorch
