// cohort::moe with its autograd, and the two operators that a training step runs in its place.
#include <torch/csrc/autograd/autograd.h>

#include "moe_layer.hpp"
#include "quantized.hpp"

namespace cohort::pytorch {
namespace {

void moe_kernel(const c10::OperatorHandle& op, Stack* stack) {
  const Arguments arguments = arguments_of(op, *stack);
  const Layer layer(arguments);
  const bool takes_steps = !layer.x.is_meta() && layer.has_transposed_weights();
  replace_arguments(*stack, arguments, {takes_steps ? run_in_steps(layer) : run_fused(layer)});
}

/// The rows of the products that belong to no slot are left as they were allocated.
void forward_kernel(const c10::OperatorHandle& op, Stack* stack) {
  const Arguments arguments = arguments_of(op, *stack);
  Tensor products;
  const Tensor y = run_fused(Layer(arguments), &products);
  replace_arguments(*stack, arguments, {y, products});
}

/// Gives a list of the wanted gradients alone.
void backward_kernel(const c10::OperatorHandle& op, Stack* stack) {
  const Arguments arguments = arguments_of(op, *stack);
  std::vector<Tensor> gradients =
      run_fused_backward(Layer(arguments.slice(3)), arguments[1].toTensor(),
                         arguments[0].toTensor(), arguments[2].toInt());
  std::erase_if(gradients, [](const Tensor& gradient) { return !gradient.defined(); });
  replace_arguments(*stack, arguments, {gradients});
}

const Operator& forward_operator() {
  static const Operator op("cohort::moe_forward");
  return op;
}

ArgumentSet differentiable_arguments(const Layer& layer) {
  ArgumentSet all((1U << moe_gradient_count) - 1);
  return all.set(moe_place::up, !layer.is_quantized()).set(moe_place::down, !layer.is_quantized());
}

/// For a backward pass that is itself differentiated.
void gradients_in_steps(Stack arguments, const Tensor& dy, ArgumentSet wanted,
                        std::vector<Tensor>& gradients) {
  const bool creates_graph = at::GradMode::is_enabled();
  const at::AutoGradMode records(true);
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < moe_gradient_count; ++i) {
    // The alias keeps out paths from one argument to another, as from x through the router.
    if (wanted[i]) arguments[i] = inputs.emplace_back(arguments[i].toTensor().alias());
  }
  const std::vector<Tensor> found = torch::autograd::grad({run_in_steps(Layer(arguments))}, inputs,
                                                          {dy}, creates_graph, creates_graph, true);
  for (std::size_t i = 0, next = 0; i < moe_gradient_count; ++i) {
    if (wanted[i]) gradients[i] = found[next++];
  }
}

/// `saved` is the layer's arguments and then its products, which quantized weights do not keep.
void moe_gradients(Arguments saved, const Tensor& dy, ArgumentSet wanted,
                   std::vector<Tensor>& gradients) {
  static const Operator backward("cohort::moe_backward");
  Stack arguments = saved.slice(0, moe_place::count).vec();
  const Layer layer(arguments);
  refuse_quantized_gradients(wanted, differentiable_arguments(layer));
  if (at::GradMode::is_enabled() || has_tangent({dy})) {
    gradients_in_steps(arguments, dy, wanted, gradients);
    return;
  }
  c10::IValue products = saved.back();
  if (layer.is_quantized()) {
    for (const auto& [which, weights] : {std::pair(0, layer.up), std::pair(1, layer.down)}) {
      arguments[moe_place::up + which] =
          dequantized(weights.data, weights.scales, weights.zeros, layer.x.scalar_type());
      arguments[moe_place::up_scales + which] = arguments[moe_place::up_zeros + which] = {};
    }
    products = forward_operator().results(arguments)[1];
  }
  const auto bits = static_cast<std::int64_t>(wanted.to_ulong());
  const std::vector<Tensor> found =
      backward.results({dy, products, bits}, arguments)[0].toTensorVector();
  for (std::size_t i = 0, next = 0; i < moe_gradient_count; ++i) {
    if (wanted[i]) gradients[i] = found[next++].to(arguments[i].toTensor().scalar_type());
  }
}

bool is_under_torch_func(Arguments arguments) {
  return std::ranges::any_of(arguments, [](const c10::IValue& value) {
    return value.isTensor() &&
           value.toTensor().key_set().has(c10::DispatchKey::FuncTorchGradWrapper);
  });
}

void moe_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const Arguments given = arguments_of(op, *stack);
  const bool is_dual = has_tangent(given);
  if (!is_dual && !needs_gradient(given)) {
    run_below_autograd(op, keys, stack);
    return;
  }
  const Layer layer(given);
  if (is_dual || is_under_torch_func(given) || layer.has_transposed_weights()) {
    ArgumentSet varied;
    for (std::size_t i = 0; i < given.size(); ++i)
      varied[i] = has_tangent(given[i]) || needs_gradient(given[i]);
    refuse_quantized_gradients(varied, differentiable_arguments(layer));
    replace_arguments(*stack, given, {run_in_steps(layer)});
    return;
  }
  Stack saved = given.vec();
  if (layer.is_quantized()) {
    run_below_autograd(op, keys, stack);
    saved.emplace_back();
  } else {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const Stack results = forward_operator().results(saved);
    replace_arguments(*stack, given, {results[0]});
    saved.push_back(results[1]);
  }
  record(op, saved, {moe_gradients}, stack->back().toTensor());
}

/// int4's scales have the activations' type.
void moe_autocast(const c10::OperatorHandle& op, Stack* stack) {
  namespace in = moe_place;
  const bool is_4bit = arguments_of(op, *stack)[in::up].toTensor().scalar_type() == at::kByte;
  (is_4bit ? with_autocast<in::x, in::up_bias, in::down_bias, in::up_scales, in::down_scales>
           : with_autocast<in::x, in::up_bias, in::down_bias, in::up, in::down>)(op, stack);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  const std::string layer =
      "Tensor x, Tensor expert_ids, Tensor? router_weights, Tensor up, Tensor down, "
      "Tensor? up_bias=None, Tensor? down_bias=None, Tensor? shared_weights=None, "
      "Tensor? up_scales=None, Tensor? down_scales=None, Tensor? up_zeros=None, "
      "Tensor? down_zeros=None, Tensor? expert_map=None, str activation='silu', "
      "str gates='halves', float alpha=1.702, float limit=7., bool weight_on_input=False, "
      "int shared_experts=0, bool? quantize_activations=None, int max_compute_units=0) -> ";
  define<moe_kernel>(library, "moe", "(" + layer + "Tensor");
  register_autograd_kernel<moe_autograd>(library, "moe");
  register_autocast<moe_autocast>(library, "moe");
  define<forward_kernel>(library, "moe_forward", "(" + layer + "(Tensor, Tensor)");
  refuse_gradient(library, "moe_forward");
  define<backward_kernel>(library, "moe_backward",
                          "(Tensor dy, Tensor products, int wanted, " + layer + "Tensor[]");
  refuse_gradient(library, "moe_backward");
}

}  // namespace cohort::pytorch
