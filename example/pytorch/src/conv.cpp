// cohort::conv, with its autograd and autocast, and the operators for its two gradients.
#include "conv_directions.hpp"
#include "operator.hpp"

namespace cohort::pytorch {
namespace {

Tensor conv(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
            at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
            std::int64_t groups) {
  static const auto handle = find_operator<decltype(convolve)>("cohort::conv");
  return handle.call(x, weight, bias, stride, padding, dilation, groups);
}

struct Conv : torch::autograd::Function<Conv> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight,
                        const std::optional<Tensor>& bias, at::IntArrayRef stride,
                        at::IntArrayRef padding, at::IntArrayRef dilation, std::int64_t groups) {
    context->save_for_backward({x, weight});
    context->saved_data["stride"] = stride;
    context->saved_data["padding"] = padding;
    context->saved_data["dilation"] = dilation;
    context->saved_data["groups"] = groups;
    context->saved_data["has_bias"] = bias && bias->defined();
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return conv(x, weight, bias, stride, padding, dilation, groups);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    using Gradient = decltype(input_gradient);
    static const auto of_input = find_operator<Gradient>("cohort::conv_input_gradient");
    static const auto of_weight = find_operator<Gradient>("cohort::conv_weight_gradient");
    const variable_list saved = context->get_saved_variables();
    const Tensor& dy = gradients[0];
    const at::DimVector stride = context->saved_data["stride"].toDimVector();
    const at::DimVector padding = context->saved_data["padding"].toDimVector();
    const at::DimVector dilation = context->saved_data["dilation"].toDimVector();
    const std::int64_t groups = context->saved_data["groups"].toInt();

    std::optional<at::AutoDispatchBelowADInplaceOrView> below_autograd;
    if (!is_differentiated(dy, saved[0], saved[1])) below_autograd.emplace();
    variable_list results(7);  // One for each argument.
    if (context->needs_input_grad(0)) {
      results[0] = of_input.call(dy, saved[0], saved[1], stride, padding, dilation, groups);
    }
    if (context->needs_input_grad(1)) {
      results[1] = of_weight.call(dy, saved[0], saved[1], stride, padding, dilation, groups);
    }
    if (context->saved_data["has_bias"].toBool() && context->needs_input_grad(2)) {
      constexpr std::int64_t all_but_channels[] = {0, 2, 3, 4};
      results[2] = dy.sum(at::IntArrayRef(all_but_channels, dy.dim() - 1));
    }
    return results;
  }
};

Tensor with_autograd(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                     at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
                     std::int64_t groups) {
  if (is_differentiated(x, weight, bias)) {
    return Conv::apply(x, weight, bias, stride, padding, dilation, groups);
  }
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return conv(x, weight, bias, stride, padding, dilation, groups);
}

Tensor with_autocast(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                     at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
                     std::int64_t groups) {
  const c10::impl::ExcludeDispatchKeyGuard below_autocast(DeviceCall::autocast_key);
  return conv(autocast(x), autocast(weight), autocast(bias), stride, padding, dilation, groups);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  const std::string settings =
      "int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1) -> Tensor";
  for (const char* start : {"conv(Tensor x, Tensor weight, Tensor? bias=None, ",
                            "conv_input_gradient(Tensor dy, Tensor x, Tensor weight, ",
                            "conv_weight_gradient(Tensor dy, Tensor x, Tensor weight, "}) {
    library.def((start + settings).c_str(), {at::Tag::pt2_compliant_tag});
  }
  register_kernel(library, "conv", TORCH_FN(convolve));
  library.impl("conv", torch::dispatch(c10::DispatchKey::Autograd, TORCH_FN(with_autograd)));
  library.impl("conv", torch::dispatch(DeviceCall::autocast_key, TORCH_FN(with_autocast)));
  register_kernel(library, "conv_input_gradient", TORCH_FN(input_gradient));
  refuse_gradient(library, "conv_input_gradient");
  register_kernel(library, "conv_weight_gradient", TORCH_FN(weight_gradient));
  refuse_gradient(library, "conv_weight_gradient");
}

}  // namespace cohort::pytorch
